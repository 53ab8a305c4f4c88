//! Device files, as their makers write them.

use armwarden_canbridge::canopen::DeviceFile;

use crate::plant::*;

fn parse(section: &str, lines: &str) -> Result<DeviceFile, String> {
    let text =
        format!("[FileInfo]\r\nFileName=x.eds\r\n\r\n[{section}]\r\n{}\r\n", lines.replace(", ", "\r\n"));
    DeviceFile::parse(text.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn the_node_id_is_added_in_any_spelling() {
    for value in
        ["0x600+$NODEID", "$NODEID+0x600", "$nodeid + 0X600", " 1536 + $NodeId ; a comment", "03000+$NODEID"]
    {
        let device = parse("1200SUB1", &format!("datatype = 0x0007, DEFAULTVALUE={value}")).unwrap();
        assert_eq!(device.value(Object::new(0x1200, 1), 5), Some(0x605u32.into()), "{value}");
    }
    for (value, number) in [("001", 1u8), ("08", 8)] {
        let device = parse("1400sub2", &format!("DataType=5, DefaultValue={value}")).unwrap();
        assert_eq!(device.value(Object::new(0x1400, 2), 5), Some(number.into()));
    }
}

#[test]
fn signed_limits_may_be_twos_complement_of_each_width() {
    for (kind, low, high, lowest) in [
        (2, "0x80", "0x7F", -128),
        (3, "0x8000", "0x7FFF", -32_768),
        (4, "0x80000000", "0x7FFFFFFF", i32::MIN.into()),
        (3, "-32768", "32767", -32_768),
    ] {
        let device = parse("2000", &format!("DataType={kind}, LowLimit={low}, HighLimit={high}")).unwrap();
        assert_eq!(device.limits(USER_VALUE), [Some(lowest), Some(-lowest - 1)], "{low}");
    }
}

#[test]
fn an_odd_field_loads_unless_it_matters_and_then_its_line_is_named() {
    for odd in
        ["DataType=7, DefaultValue=n/a, HighLimit=lots", "DataType=0x9, DefaultValue=Drive", "DataType=?"]
    {
        assert!(parse("2000", odd).unwrap().has(USER_VALUE), "{odd}");
    }
    for (section, bad) in [
        ("1600sub1", "DataType=7, DefaultValue=0x6040001O"),
        ("1400sub2", "DataType=5, DefaultValue=256"),
        ("6502", "DataType=7, DefaultValue=all"),
        ("2000", "DataType=7, ParameterValue=1.5"),
    ] {
        assert!(parse(section, bad).unwrap_err().starts_with("line 6: "), "{bad}");
    }
    assert!(parse("Comments", "Lines=0").unwrap_err().contains("is it an EDS or a DCF?"));
}
