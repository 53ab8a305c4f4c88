//! Expansions against those of ROS's own xacro, and the files that are refused.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use armwarden_xacro::{Error, expand, is_xacro};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// One line for each element, with its depth, its attributes in order of name, and its own words.
fn outline(xml: &str) -> Vec<String> {
    let line = |node: roxmltree::Node| {
        let attributes: BTreeMap<_, _> =
            node.attributes().map(|it| ((it.namespace(), it.name()), it.value())).collect();
        let text: String = node.children().filter(|it| it.is_text()).filter_map(|it| it.text()).collect();
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        format!("{} {:?} {attributes:?} {words}", node.ancestors().count(), node.tag_name())
    };
    roxmltree::Document::parse(xml)
        .unwrap()
        .descendants()
        .filter(|node| node.is_element())
        .map(line)
        .collect()
}

#[test]
#[ignore = "needs PyPI's xacro"]
fn each_file_expands_as_it_does_in_ros() {
    let packages = BTreeMap::from([
        ("crane_description", data("src/crane")),
        ("crane_common", data("src/vendor/shared")),
    ]);
    for (file, arguments) in [
        ("expressions.xacro", &[][..]),
        ("directives.xacro", &[]),
        ("directives.xacro", &[("count", "-3.5")]),
        ("src/crane/urdf/crane.urdf.xacro", &[]),
        ("src/crane/urdf/crane.urdf.xacro", &[("prefix", "left_"), ("gripper", "true")]),
        ("src/crane/config/crane.srdf.xacro", &[]),
    ] {
        let arguments: BTreeMap<_, _> =
            arguments.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut reference = Command::new("python3");
        reference
            .args([data("../reference.py"), data(file)])
            .args([format!("{packages:?}"), format!("{arguments:?}")]);
        let theirs = reference.output().unwrap();
        assert!(theirs.status.success(), "{}", String::from_utf8_lossy(&theirs.stderr));

        let ours =
            expand(&data(file), &Vec::from_iter(arguments), &|name| Ok(packages[name].clone())).unwrap();
        let (ours, theirs) = (outline(&ours.xml), outline(&String::from_utf8(theirs.stdout).unwrap()));
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{file}"));
        assert_eq!(ours.len(), theirs.len(), "{file}");
    }
}

/// The error for a file with this `body` on its second line, and this `yaml` beside it.
fn refusal(body: &str, yaml: &str) -> Error {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("arm.xacro");
    fs::write(&path, format!("<robot xmlns:xacro='http://www.ros.org/wiki/xacro'>\n{body}</robot>")).unwrap();
    fs::write(folder.path().join("a.yaml"), yaml).unwrap();
    expand(&path, &[], &|name| Err(format!("no {name} here"))).expect_err(body)
}

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (body, cause) in cases {
        let Error { place, message } = refusal(&format!("<link>{body}</link>"), "");
        assert!(message.contains(cause), "{body:.200}: {message}");
        assert!(place.is_some_and(|(file, line, _)| file.ends_with("arm.xacro") && line == 2), "{body:.200}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_place_and_cause() {
    assert_refused(&[
        ("${2 * lenght}", "in `${2 * lenght}`: `lenght` is not defined"),
        ("${1 / 0}", "divides by zero"),
        ("${sqrt(-1)}", "no real result"),
        ("${'1' + 1}", "`+` takes no str and int"),
        ("${dict(a=1).b}", "no key 'b'"),
        ("${[1][1]}", "no item 1 among 1"),
        ("${1 +}", "ends too early"),
        ("${1", "is not closed"),
        ("${xacro.fatal('no such', 'model')}", "no such model"),
        ("$(arg model)", "model:=VALUE"),
        ("$(find grippers)", "no grippers here"),
        ("<xacro:if value='maybe'/>", "\"maybe\" is neither true nor false"),
        ("<xacro:arm/>", "no macro `arm`"),
        ("<xacro:macro name='m' params='a'/><xacro:m/>", "`m` needs `a`"),
        ("<xacro:macro name='m'/><xacro:m a='1'/>", "no parameter `a`"),
        ("<xacro:macro name='m'/><xacro:m><origin/></xacro:m>", "no block for <origin>"),
        ("<xacro:property name='a' value='${a}'/>${a}", "`a` is defined by itself"),
        ("<xacro:include filename='links/*.xacro'/>", "links/*.xacro cannot be read"),
        ("<xacro:include filename='.'/>", "is no file"),
        ("<joint>", "not well-formed"),
    ]);
}

#[test]
fn python_that_is_not_evaluated_is_refused_by_name() {
    assert_refused(&[
        ("${(lambda x: x)(1)}", "`lambda` at this place is not supported"),
        ("${1 | 2}", "`|` is not supported"),
        ("${0x10}", "`x10` at this place is not supported"),
        ("${[].append(1)}", "`list.append` with these 1 arguments is not supported"),
        ("${sorted([1], reverse=True)}", "`sorted` with a keyword is not supported"),
        ("${math.erf(1)}", "`math.erf` is not supported"),
        ("${'%g' % 1}", "the format `%g` is not supported"),
        ("${10**99}", "127 bits is not supported"),
        ("$(eval 1)", "`$(eval 1)` is not supported"),
    ]);
}

#[test]
fn yaml_that_may_not_mean_what_it_seems_to_is_refused_with_its_line() {
    for (yaml, cause) in [("010", "not decimal"), ("1:30", "not decimal"), ("!grams 1", "the tag !grams")] {
        let Error { place, message } = refusal("${load_yaml('a.yaml')}", &format!("a: 1\n\nb: {yaml}"));
        assert!(message.contains(cause), "{message}");
        assert!(place.is_some_and(|(file, line, _)| file.ends_with("a.yaml") && line == 3));
    }
}

#[test]
fn a_file_that_never_ends_or_grows_without_bound_is_refused() {
    let doubling = |step: &str| {
        format!(
            "<xacro:macro name='m' params='n x'><xacro:if value='${{n}}'>{step}</xacro:if></xacro:macro><xacro:m n='50' x='x'/>"
        )
    };
    assert_refused(&[
        ("<xacro:macro name='m'><xacro:m/></xacro:macro><xacro:m/>", "nests over 1000 deep"),
        (&doubling(&"<xacro:m n='${n - 1}' x='x'/>".repeat(2)), "takes too long"),
        (&doubling("<xacro:m n='${n - 1}' x='${x}${x}'/>"), "larger than 4 MiB"),
        (&doubling("<xacro:m n='${n - 1}' x='${[x, x]}'/>"), "larger than 4 MiB"),
        ("${'x' * 10**12}", "larger than 4 MiB"),
        ("${range(10**12)}", "larger than 4 MiB"),
        ("${[0 for a in range(10**4) for b in range(10**4)]}", "takes too long"),
        (&format!("${{{}1}}", "(".repeat(5000)), "nests over 64 deep"),
        (&format!("${{{}1}}", "1+".repeat(4000)), "nests over 1000 deep"),
        (&("<a>".repeat(5000) + &"</a>".repeat(5000)), "nests over 64 deep"),
    ]);
    assert!(refusal("<xacro:include filename='arm.xacro'/>", "").message.contains("nests over 1000 deep"));
    let laughs: String = (1..50).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(
        refusal("${load_yaml('a.yaml')}", &format!("a0: &a0 x\n{laughs}"))
            .message
            .contains("larger than 4 MiB")
    );
}

#[test]
fn xacro_is_known_by_its_name_or_its_elements_but_not_by_comments() {
    assert!(is_xacro(Path::new("arm.urdf.xacro"), "<robot/>"));
    assert!(is_xacro(Path::new("arm.urdf"), "<robot><!-- a --><xacro:arm/></robot>"));
    assert!(!is_xacro(Path::new("arm.urdf"), "<robot><!-- <xacro:arm/> --></robot>"));
}
