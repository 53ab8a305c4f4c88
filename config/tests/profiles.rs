//! From a joint's keys, its profile and its device file to what its drive is set up with.

use armwarden_config::{Cell, Source};

const RPM: u32 = 0x00B4_4700;
const MILLI_RPM: u32 = 0xFDB4_4700;
const RPM_PER_S: u32 = 0x00C0_0300;
const COUNTS_PER_S2: u32 = 0x00B5_5700;
const KILOCOUNTS_PER_S2: u32 = 0x03B5_5700;
const DEGREES_PER_S2: u32 = 0x0041_5700;

/// `heavy7`, with these `keys` for its first drive and these `tables` at its end. That drive's file has this
/// `vendor` id, and these codes for its units of speed and acceleration, or 0 for none.
fn cell(vendor: u32, [speed, acceleration]: [u32; 2], keys: &str, tables: &str) -> Result<Cell, String> {
    let object = |(name, value)| format!("[{name}]\nDataType=7\nAccessType=rw\nDefaultValue={value}\n");
    let objects = [("6007", 3), ("605A", 6), ("6085", 1), ("60A9", speed), ("60AA", acceleration)];
    let file = format!("[DeviceInfo]\nVendorNumber={vendor}\n{}", objects.map(object).concat());
    let source = Cell::preset("heavy7").unwrap().source;
    let toml =
        source.toml.replacen("{ node = 1,", &format!("{{ {keys} device = 'x.eds', node = 1,"), 1) + tables;
    Cell::from_source(Source { toml, files: [("x.eds".into(), file.into())].into(), ..source })
        .map_err(|error| error.to_string())
}

/// The first drive's quick stop deceleration, over that of one in counts/s².
fn deceleration(cell: &Cell) -> f64 {
    let counts = |cell: &Cell| f64::from(cell.bus_settings().axes[0].quick_stop_deceleration);
    counts(cell) / counts(&Cell::preset("heavy7").unwrap())
}

#[test]
fn the_quick_stop_deceleration_is_in_the_drives_own_unit() {
    for (vendor, units, keys, tables, counts_per_s2) in [
        (0, [0, 0], "", "", 1.0),
        (0, [RPM, RPM_PER_S], "counts-per-motor-turn = 6000,", "", 100.0),
        (0xFB, [MILLI_RPM, 0], "counts-per-motor-turn = 6000,", "", 100.0),
        (0, [RPM, RPM_PER_S], "speed-unit = 100,", "", 100.0),
        (0, [RPM, COUNTS_PER_S2], "speed-unit = 273,", "", 1.0),
        (0, [0, KILOCOUNTS_PER_S2], "", "", 1000.0),
        (0, [0, DEGREES_PER_S2], "acceleration-unit = 30,", "", 30.0),
        (0xAB, [0, 0], "", "", 10.0),
        (0xAB, [0, 0], "profile = 'generic',", "", 1.0),
        (0xAB, [0, 0], "", "[profile.copley]\nacceleration-unit = 7", 7.0),
        (0x77, [0, 0], "", "[profile.acme]\nvendor-id = 0x77\nacceleration-unit = 7", 7.0),
    ] {
        let cell = cell(vendor, units, keys, tables).unwrap();
        assert!((deceleration(&cell) * counts_per_s2 - 1.0).abs() < 0.01, "{units:X?} {keys} {tables}");
        assert_eq!((cell.guesses(), cell.refusals()), (&[][..], vec![]));
    }
}

#[test]
fn a_unit_that_cannot_be_told_is_a_guess_and_one_that_does_not_fit_is_refused() {
    for (units, key) in
        [([RPM, RPM_PER_S], "counts-per-motor-turn"), ([0, DEGREES_PER_S2], "acceleration-unit")]
    {
        let cell = cell(0, units, "", "").unwrap();
        assert!(matches!(cell.guesses(), [guess] if guess.contains(key)), "{:?}", cell.guesses());
    }
    for keys in ["acceleration-unit = 1e5,", "acceleration-unit = 1e-5,"] {
        assert!(cell(0, [0, 0], keys, "").unwrap().refusals()[0].contains("6085"));
    }
}

#[test]
fn a_mistake_is_told_with_its_line() {
    for (keys, tables, told) in [
        ("profile = 'maxon-epos',", "", "maxon-epos4"),
        ("profile = 'copley',", "", "vendor id 0xAB, and the device file has 0x9A"),
        ("counts-per-motor-turn = 4096,", "", "divided by 60"),
        ("", "[profile.unused]\nspeed-unit = -1", "`speed-unit` is -1.0"),
        ("", "[profile.unused]\nexpected = [{ object = 'zz', value = -2 }]", "not an object"),
        (
            "",
            "[profile.unused]\npinned = [{ node = 5, object = '6072:0', bytes = 2, value = 1 }]",
            "under [drives]",
        ),
    ] {
        let error = cell(0x9A, [0, 0], keys, tables).map(|cell| cell.name).unwrap_err();
        assert!(error.starts_with("cell.toml:") && error.contains(told), "{error}");
    }
}
