<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="r" value="0.5"/>
  <xacro:property name="xyz" value="1  2 3"/>
  <xacro:property name="values" value="${xacro.load_yaml('values.yaml')}"/>
  <is>${-r**2, 2**-1, 2**3**2, -2**2, (-2)**2, 2**10, 2.0**3, --1, +r, -0.0, -0}</is>
  <is>${7 / 2, 6 / 3, 7 // 2, -7 // 2, 7 // -2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 // 2, -7.5 % 2, 1 // 0.1, 6 % -3.0}</is>
  <is>${1 - 2 - 3, 2 + 3 * 4, 24 / 4 / 2, 2 * 3 % 4, True + True, 1./12, .5e1, 1E3}</is>
  <is>${0.1 + 0.2, 1e15, 1e16, 1.5e22, 1e-4, 1e-5, 1.25e-100, 123456789.125, inf, -inf, nan}</is>
  <is>${0 &lt; 5 &lt; 3, 1 &lt; 2 &lt;= 2, 1 == 1.0, 1 == True, '1' == 1, 'a' &lt; 'b', r != 0.5, r &gt;= 0.5, nan &lt; 1, [1] == (1,)}</is>
  <is>${r or 3, 0 or '', r and 'x', [] and 1 / 0, not r, not 1 == 2, 1 or 0 and 0, 1 if 0 else 2 if 0 else 3}</is>
  <is>${None is None, r is not None, 0 is False, 'b' in 'abc', 2 not in [1, 2], 'text' in values.plain}</is>
  <is>${round(2.5), round(3.5), round(-0.4), round(2.675, 2), round(0.125, 2), round(7), round(7, 1), round(r, 0)}</is>
  <is>${int(-2.7), int(' 12 '), int(True), float('1e3'), float(2), str(2.0), bool(''), bool('false'), python.abs(-2), python.abs(-r)}</is>
  <is>${min(2, 1.0, 1), max(1, 1.0), max([3, 9, 4]), min('b', 'a'), len('abc'), len(values), python.sum([1, 2, r])}</is>
  <is>${sin(1), cos(pi), tan(r), asin(r), acos(r), atan(2), atan2(-1, -2), sinh(1), cosh(1), tanh(1), sqrt(2), exp(1)}</is>
  <is>${log(2), log(8, 2), log2(8), log10(1000), pow(2, 3), hypot(3, 4), fabs(-2), fmod(-7, 3), copysign(2, -0.0)}</is>
  <is>${radians(170), degrees(1), math.pi, math.sin(e), tau, floor(-r), ceil(r), trunc(-1.5), isnan(nan), isinf(1), isfinite(1)}</is>
  <is>${'a' + "b", 'ab' * 2, 2 * [0], [1] + [2], (1,) + (2,), (), "it's", 'a\tb', python.repr('x'), [[x for x in 'a']]}</is>
  <is>${xyz[0], xyz[-1], xyz[2:], xyz[:-2], xyz[::-1], xyz[9:], [1, 2, 3, 4][1::2], [1, 2, 3, 4][-2:0:-1], (1, 2)[:9]}</is>
  <is>${xyz.split(), xyz.split(' '), xyz.split(' ', 1), xyz.replace(' ', ','), '[a] '.strip('[] '), ' a '.lstrip(), ' a '.rstrip()}</is>
  <is>${'Ab'.lower(), 'Ab'.upper(), xyz.startswith('1'), xyz.endswith('1'), xyz.find('2'), xyz.find('x'), '-'.join(['a', 'b'])}</is>
  <is>${'%s of %s' % (r, [1]), '%03d|%4d|%d' % (7, -7, 2.9), '%.2f %f %07.1f %%' % (r, 1, -r), '%r' % 'a', '%5s' % None}</is>
  <is>${[2 * x for x in range(4) if x if x &lt; 3], [(a, b) for a in 'xy' for b in (1, 2)], [k + str(v) for k, v in dict(a=1).items()]}</is>
  <is>${list(map(float, xyz.split())), list(range(5, 0, -2)), list(python.zip('ab', [1, 2, 3])), list(python.enumerate('a'))}</is>
  <is>${sorted([3, 1.5, 2]), list(python.reversed([1, 2])), python.any(x &gt; 1 for x in [1, 2]), python.all([]), python.tuple('a')}</is>
  <is>${dict(a=1, b=dict()), dict([('a', 1), ('b', 2), ('a', 3)], c=4), dict(a=1) == dict(a=1.0), xacro.dotify(dict(a=1)).a}</is>
  <is>${values.get('none'), values.get('none', 1), values.base.get('mass', 9), list(values.base.keys()), list(values.base.values())}</is>
  <is>${values.plain[7], values['units'][0], [1, 2, 1].count(1), ['a', 'b'].index('b'), [1, 2].pop(), xacro.tokenize('a, b;c')}</is>
  <is>${python.isinstance(r, float), python.isinstance(True, int), python.isinstance(values, (str, list)), xacro.message('x')}</is>
</robot>
