//! The names that xacro gives an expression: some of Python's own, those of `math`, and its own few.

use std::cmp::Ordering;
use std::f64::consts::{E, PI, TAU};

use super::operators::{binary, order, range, real, unary};
use super::{Kind, Value, unsupported};
use crate::{Expander, Result};

/// Each module's functions. Those before the `|` are also known without the module's name.
const MODULES: [(&str, &str); 3] = [
    (
        "python",
        "list dict map len str float int bool min max round sorted range | abs all any enumerate isinstance repr reversed sum tuple zip",
    ),
    (
        "math",
        "sin cos tan asin acos atan atan2 sinh cosh tanh sqrt exp log log2 log10 pow hypot fabs fmod copysign radians degrees floor ceil trunc isnan isinf isfinite |",
    ),
    ("xacro", "load_yaml abs_filename dotify | arg tokenize fatal message warning error print_location"),
];
const CONSTANTS: [(&str, f64); 5] =
    [("pi", PI), ("e", E), ("tau", TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];

/// What a name means if no property has it.
pub(crate) fn global(name: &str) -> Option<Value> {
    let names = MODULES
        .iter()
        .flat_map(|&(module, names)| names.split(' ').take_while(|&it| it != "|").chain([module]));
    member("math", name).or_else(|| names.into_iter().find(|&it| it == name).map(Value::Builtin))
}

/// `module.name`
pub(super) fn member(module: &str, name: &str) -> Option<Value> {
    let (_, names) = MODULES.iter().find(|(known, _)| *known == module)?;
    let constant = CONSTANTS.iter().find(|(known, _)| module == "math" && *known == name);
    constant
        .map(|&(_, value)| Value::Float(value))
        .or_else(|| names.split(' ').find(|&it| it == name).map(Value::Builtin))
}

impl Expander<'_> {
    pub(super) fn apply(
        &mut self,
        function: &Value,
        arguments: &[Value],
        keywords: &[(Value, Value)],
    ) -> Result<Value> {
        let Value::Builtin(name) = *function else {
            return Err(format!("a {} cannot be called", function.type_name()).into());
        };
        match (name, arguments) {
            ("dict" | "dotify", [] | [_]) => {
                let entries = arguments.first().map(Value::entries).transpose()?;
                Value::dict(entries.into_iter().flatten().chain(keywords.iter().cloned()))
            }
            ("message" | "warning" | "error" | "print_location", _) => Ok("".into()),
            _ if !keywords.is_empty() => Err(unsupported(format!("`{name}` with a keyword"))),
            ("fatal", _) => {
                Err(arguments.iter().map(Value::to_text).collect::<Result<Vec<_>>>()?.join(" ").into())
            }
            ("load_yaml", [file]) => self.load_yaml(file.text()?),
            ("abs_filename", [file]) => Ok(self.resolve(file.text()?).display().to_string().into()),
            ("arg", [name]) => Ok(self.argument(name.text()?)?.into()),
            ("map", [function, items]) => {
                let apply = |item| self.apply(function, &[item], &[]).and_then(|value| self.made(value));
                Ok(Value::sequence(
                    Kind::Iterable,
                    items.items()?.into_iter().map(apply).collect::<Result<Vec<_>>>()?,
                ))
            }
            _ if member("math", name).is_some() => {
                math(name, &arguments.iter().map(Value::number).collect::<Result<Vec<_>>>()?)
            }
            _ => builtin(name, arguments),
        }
    }
}

pub(super) fn unknown_form(name: &str, count: usize) -> crate::Error {
    unsupported(format!("`{name}` with these {count} arguments"))
}

fn math(name: &str, arguments: &[f64]) -> Result<Value> {
    let result = match (name, arguments) {
        ("floor", [x]) => return Value::whole(x.floor()),
        ("ceil", [x]) => return Value::whole(x.ceil()),
        ("trunc", [x]) => return Value::whole(x.trunc()),
        ("isnan", [x]) => return Ok(Value::Bool(x.is_nan())),
        ("isinf", [x]) => return Ok(Value::Bool(x.is_infinite())),
        ("isfinite", [x]) => return Ok(Value::Bool(x.is_finite())),
        ("sin", [x]) => x.sin(),
        ("cos", [x]) => x.cos(),
        ("tan", [x]) => x.tan(),
        ("asin", [x]) => x.asin(),
        ("acos", [x]) => x.acos(),
        ("atan", [x]) => x.atan(),
        ("atan2", [y, x]) => y.atan2(*x),
        ("sinh", [x]) => x.sinh(),
        ("cosh", [x]) => x.cosh(),
        ("tanh", [x]) => x.tanh(),
        ("sqrt", [x]) => x.sqrt(),
        ("exp", [x]) => x.exp(),
        ("log", [x]) => x.ln(),
        ("log", [x, base]) => x.ln() / base.ln(),
        ("log2", [x]) => x.log2(),
        ("log10", [x]) => x.log10(),
        ("pow", [x, y]) => x.powf(*y),
        ("hypot", [x, y]) => x.hypot(*y),
        ("fabs", [x]) => x.abs(),
        ("fmod", [x, y]) => x % y,
        ("copysign", [x, y]) => x.copysign(*y),
        ("radians", [x]) => x * (PI / 180.0),
        ("degrees", [x]) => x * (180.0 / PI),
        _ => return Err(unknown_form(name, arguments.len())),
    };
    real(result, arguments)
}

fn builtin(name: &str, arguments: &[Value]) -> Result<Value> {
    use Value::{Bool, Float, Int, Text};
    let pair = |(a, b)| Value::sequence(Kind::Tuple, [a, b]);
    let steps = |start, stop: &Value, step| {
        Ok(Value::sequence(Kind::Iterable, range(start, stop.integer()?, step)?.map(Int)))
    };
    Ok(match (name, arguments) {
        ("str", [value]) => value.to_text()?.into(),
        ("repr", [value]) => value.repr()?.into(),
        ("bool", [value]) => Bool(value.is_true()),
        ("float", [value]) => Float(value.to_float()?),
        ("int", [Text(text)]) => Int(text.trim().parse().map_err(|_| format!("{text:?} is no integer"))?),
        ("int", [Float(x)]) => Value::whole(x.trunc())?,
        ("round", [Float(x)]) => Value::whole(x.round_ties_even())?,
        ("int" | "round", [value]) | ("round", [value @ Int(_), Int(0..)]) => Int(value.integer()?),
        ("round", [Float(x), Int(digits @ 0..=100)]) => Float(format!("{x:.*}", *digits as usize).parse()?),
        ("abs", [value]) => unary(if value.number()?.is_sign_negative() { "-" } else { "+" }, value)?,
        ("isinstance", [value, types]) => {
            let types = if let Value::Builtin(_) = types { vec![types.clone()] } else { types.items()? };
            let is = |name| types.contains(&Value::Builtin(name));
            Bool(is(value.type_name()) || (matches!(value, Bool(_)) && is("int")))
        }
        ("len", [items]) => Int(items.items()?.len() as i128),
        ("list", []) => Value::sequence(Kind::List, []),
        ("list", [items]) => Value::sequence(Kind::List, items.items()?),
        ("tuple", [items]) => Value::sequence(Kind::Tuple, items.items()?),
        ("sorted", [items]) => Value::sequence(Kind::List, sorted(items.items()?, false)?),
        ("min" | "max", [_, ..]) => {
            let items = if let [items] = arguments { items.items()? } else { arguments.to_vec() };
            sorted(items, name == "max")?
                .into_iter()
                .next()
                .ok_or_else(|| format!("`{name}` has no values"))?
        }
        ("all", [items]) => Bool(items.items()?.iter().all(Value::is_true)),
        ("any", [items]) => Bool(items.items()?.iter().any(Value::is_true)),
        ("sum", [items]) => items.items()?.iter().try_fold(Int(0), |sum, item| binary(&sum, "+", item))?,
        ("range", [stop]) => return steps(0, stop, 1),
        ("range", [start, stop]) => return steps(start.integer()?, stop, 1),
        ("range", [start, stop, step]) => return steps(start.integer()?, stop, step.integer()?),
        ("reversed", [items]) => Value::sequence(Kind::Iterable, items.items()?.into_iter().rev()),
        ("enumerate", [items]) => {
            Value::sequence(Kind::Iterable, (0..).map(Int).zip(items.items()?).map(pair))
        }
        ("zip", [a, b]) => Value::sequence(Kind::Iterable, a.items()?.into_iter().zip(b.items()?).map(pair)),
        ("tokenize", [Text(text)]) => Value::sequence(
            Kind::List,
            text.split([',', ';', ' ']).filter(|it| !it.is_empty()).map(Value::from),
        ),
        _ => return Err(unknown_form(name, arguments.len())),
    })
}

/// Equal items keep their order.
fn sorted(mut items: Vec<Value>, is_descending: bool) -> Result<Vec<Value>> {
    for pair in items.windows(2) {
        order(&pair[0], &pair[1])?.ok_or_else(|| unsupported("the order of NaN"))?;
    }
    items.sort_by(|a, b| {
        let order = order(a, b).ok().flatten().unwrap_or(Ordering::Equal);
        if is_descending { order.reverse() } else { order }
    });
    Ok(items)
}
