//! A device's description in an EDS or a DCF (CiA 306): INI text with a section for each object.

use std::collections::BTreeMap;

use super::object::{self, Object, Value};
use super::pdo::{SLOTS, Slot};
use super::{Layout, support_bit};
use crate::family::DriveMode;

/// A field that matters cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct DeviceError {
    /// Counted from 1.
    pub line: usize,
    /// The cause.
    pub problem: String,
}

/// A constant, to which the node id may have to be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Number {
    constant: i64,
    plus_node: bool,
}

/// One object of a device file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    /// In bytes; `None` for a text or anything longer than four.
    size: Option<u8>,
    signed: bool,
    /// Whether a master may write it.
    pub writable: bool,
    default: Option<Number>,
    /// What a DCF has its master write.
    configured: Option<Number>,
    limits: [Option<i64>; 2],
}

/// What a device file says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceFile {
    /// The node id of a DCF that has one.
    pub node: Option<u8>,
    /// Its bit rate, in bit/s.
    pub bitrate: Option<u32>,
    /// Its maker's id, as object 1018:1 has it.
    pub vendor_id: Option<u32>,
    /// Its maker's name, which some files give instead.
    pub vendor_name: String,
    objects: BTreeMap<Object, Described>,
}

/// A section's values and their lines, by their keys in lower case.
type Section<'a> = BTreeMap<String, (&'a str, usize)>;

impl DeviceFile {
    /// Reads a file's bytes. Names and comments are ignored, so their code page does not matter.
    pub fn parse(bytes: &[u8]) -> Result<Self, DeviceError> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut device = Self::default();
        for (name, section) in sections(&text) {
            if matches!(name.as_str(), "devicecomissioning" | "devicecommissioning") {
                let positive =
                    |key, size| Ok(field(&section, key, size)?.map(|it| it.constant).filter(|&it| it > 0));
                device.node = positive("NodeID", 1)?.map(|node| node as u8);
                device.bitrate = positive("Baudrate", 2)?.map(|kbit| 1000 * kbit as u32);
            } else if name == "deviceinfo" {
                let number = field(&section, "VendorNumber", 4).ok().flatten();
                device.vendor_id = number.map(|it| it.constant as u32);
                device.vendor_name = section.get("vendorname").map_or("", |(name, _)| name).into();
            } else if let Some(object) = object_named(&name) {
                device.add(object, &section)?;
            }
        }
        if device.objects.is_empty() {
            let problem = "no section describes an object, such as [6040]; is it an EDS or a DCF?".into();
            return Err(DeviceError { line: 1, problem });
        }
        let identity = device.default_value(object::VENDOR_ID, 0).map(Value::bits);
        device.vendor_id = identity.into_iter().chain(device.vendor_id).find(|&id| id != 0);
        Ok(device)
    }

    fn add(&mut self, object: Object, section: &Section) -> Result<(), DeviceError> {
        let plain = |key| field(section, key, 4).ok().flatten().map(|it| it.constant);
        let matters = object == object::SUPPORTED_MODES
            || Slot::of(object).is_some_and(|slot| usize::from(slot.1) < SLOTS);
        // The head of an array or a record describes no value, unless it stands for all the array's members.
        let subs = match plain("CompactSubObj") {
            Some(count @ 1..=254) => 1..=count as u8,
            _ if plain("SubNumber").is_some_and(|count| count > 0) || !section.contains_key("datatype") => {
                return Ok(());
            }
            _ => object.sub..=object.sub,
        };
        let data_type =
            if matters { field(section, "DataType", 2)?.map(|it| it.constant) } else { plain("DataType") };
        let (size, signed) = match data_type {
            Some(1 | 5) => (Some(1), false),
            Some(6) => (Some(2), false),
            Some(7) => (Some(4), false),
            Some(kind @ 2..=4) => (Some(1 << (kind - 2)), true),
            _ => (None, false),
        };
        let number = |key| size.map_or(Ok(None), |size| field(section, key, size));
        let access = section.get("accesstype").map(|(access, _)| access.to_lowercase()).unwrap_or_default();
        let mut described = Described {
            size,
            signed,
            writable: access.contains('w'),
            default: number("DefaultValue").or_else(|error| if matters { Err(error) } else { Ok(None) })?,
            configured: number("ParameterValue")?,
            limits: [None; 2],
        };
        described.limits =
            ["LowLimit", "HighLimit"].map(|key| Some(described.widened(number(key).ok()??.constant as u32)));
        self.objects.extend(subs.map(|sub| (Object::new(object.index, sub), described.clone())));
        Ok(())
    }

    /// Whether it has `object`.
    pub fn has(&self, object: Object) -> bool {
        self.objects.contains_key(&object)
    }

    /// The size of `object` in bytes, if it is a number.
    pub fn size_of(&self, object: Object) -> Option<u8> {
        self.objects.get(&object)?.size
    }

    /// The lowest and the highest value of `object`, as far as it states them.
    pub fn limits(&self, object: Object) -> [Option<i64>; 2] {
        self.objects.get(&object).map(|described| described.limits).unwrap_or_default()
    }

    /// The value of `object` on `node` at power-on.
    pub fn default_value(&self, object: Object, node: u8) -> Option<Value> {
        let described = self.objects.get(&object)?;
        described.value(described.default?, node)
    }

    /// What a master writes to `node` as it boots it from this file.
    pub fn configured(&self, node: u8) -> impl Iterator<Item = (Object, Value)> {
        let writable = self.objects.iter().filter(|(_, described)| described.writable);
        writable.filter_map(move |(&object, described)| {
            Some((object, described.value(described.configured?, node)?))
        })
    }

    /// The value of `object` after that.
    pub fn value(&self, object: Object, node: u8) -> Option<Value> {
        let described = self.objects.get(&object)?;
        described.value(described.configured.or(described.default)?, node)
    }

    /// Its PDOs after that.
    pub fn layout(&self) -> Layout {
        Layout::read(|object| self.value(object, 1).map(Value::bits))
    }

    /// Whether it offers `mode`; `None` if the file does not say.
    pub fn offers(&self, mode: DriveMode) -> Option<bool> {
        let modes = self.value(object::SUPPORTED_MODES, 1).map(Value::bits).filter(|&modes| modes != 0)?;
        Some(modes & support_bit(mode.code()) != 0)
    }

    /// Whether it has a torque to report.
    pub fn reports_torque(&self) -> bool {
        self.has(object::TORQUE)
    }

    /// Every object that it describes.
    pub fn objects(&self) -> &BTreeMap<Object, Described> {
        &self.objects
    }
}

impl Described {
    fn value(&self, number: Number, node: u8) -> Option<Value> {
        Some(Value::new((number.constant + i64::from(number.plus_node) * i64::from(node)) as u32, self.size?))
    }

    /// The number that `bits` stand for. Files write negative ones as two's complement too.
    fn widened(&self, bits: u32) -> i64 {
        let value = Value::new(bits, self.size.unwrap_or(4));
        if self.signed { value.signed().into() } else { value.bits().into() }
    }

    /// Whether it takes `value`. Limits that are equal, or the wrong way round, are placeholders.
    pub fn admits(&self, value: Value) -> bool {
        let [Some(low), Some(high)] = self.limits else { return true };
        low >= high || (low..=high).contains(&self.widened(value.bits()))
    }
}

/// Each section, by its name in lower case. Where a name comes twice, the later counts.
fn sections(text: &str) -> Vec<(String, Section<'_>)> {
    let mut sections = Vec::<(String, Section)>::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split(';').next().unwrap_or_default().trim();
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name.replace(' ', "").to_lowercase(), Section::new()));
        } else if let Some(((key, value), (_, section))) = line.split_once('=').zip(sections.last_mut()) {
            section.insert(key.trim().to_lowercase(), (value.trim(), number));
        }
    }
    sections
}

/// `6040` or `1600sub1`.
fn object_named(name: &str) -> Option<Object> {
    let (index, sub) = name.split_once("sub").unwrap_or((name, "0"));
    let index = u16::from_str_radix(index, 16).ok().filter(|&index| index >= 0x1000)?;
    Some(Object::new(index, u8::from_str_radix(sub, 16).ok()?))
}

/// The number under `key`, which has to fit `size` bytes; `None` if it is left out or empty.
fn field(section: &Section, key: &str, size: u8) -> Result<Option<Number>, DeviceError> {
    let Some(&(text, line)) = section.get(&key.to_lowercase()).filter(|(text, _)| !text.is_empty()) else {
        return Ok(None);
    };
    let range = -(1 << (8 * size - 1))..1 << (8 * size);
    number(text).filter(|it| range.contains(&it.constant)).map(Some).ok_or_else(|| {
        let text: String = text.chars().take(40).collect();
        let problem = format!(
            "{key} is {text:?}, which is no whole number of {size} byte(s), such as 10 or $NODEID+0x200"
        );
        DeviceError { line, problem }
    })
}

fn number(text: &str) -> Option<Number> {
    let text = text.replace(char::is_whitespace, "").to_lowercase();
    let mut number = Number { constant: 0, plus_node: false };
    for term in text.trim_start_matches('+').split('+') {
        let (sign, digits) = term.strip_prefix('-').map_or((1, term), |digits| (-1, digits));
        let size = match digits.as_bytes() {
            _ if term == "$nodeid" => {
                number.plus_node = true;
                continue;
            }
            [b'0', b'x', ..] => u32::from_str_radix(&digits[2..], 16),
            // A leading zero means octal, which a writer of "08" cannot have meant.
            [b'0', ..] => u32::from_str_radix(digits, 8).or_else(|_| digits.parse()),
            _ => digits.parse(),
        };
        number.constant += sign * i64::from(size.ok()?);
    }
    Some(number)
}
