use std::io::Write;

use armwarden_idbn::{Class, Content, Dataset, Example, Flag, FlowWriter, Label, Protocol, Service, Traffic};
use flate2::write::GzEncoder;

use crate::{made_up, without_content};

/// Each number tells its column: 5 is in the fifth, and 0.25 in the 25th.
const ROW: &str = "1,udp,domain_u,SF,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,0.25,0.26,0.27,\
                   0.28,0.29,0.30,0.31,32,33,0.34,0.35,0.36,0.37,0.38,0.39,0.40,0.41";

fn titles() -> Vec<&'static str> {
    let (own, windows) = Traffic::NAMES[1..].split_at(5);
    [&["duration", "protocol_type", "service", "flag"], own, &Content::NAMES, windows, &["class"]].concat()
}

fn read(text: impl Into<Vec<u8>>) -> Result<Vec<Example>, String> {
    Dataset::from_bytes("kdd.txt", text.into()).map(|data| data.examples).map_err(|error| error.to_string())
}

#[test]
fn each_column_of_nsl_kdd_reaches_its_feature() {
    let [Example { connection, label }] = read(format!("{ROW},teardrop,21\n")).unwrap()[..] else { panic!() };
    assert_eq!(label, Label::Class(Class::Dos));
    assert_eq!(
        (connection.protocol, connection.service, connection.flag),
        (Protocol::Udp, Service::DomainU, Flag::Sf)
    );
    let (traffic, content) = (connection.traffic, connection.content.unwrap());
    assert_eq!([traffic.duration, traffic.src_bytes, traffic.urgent, traffic.count], [1.0, 5.0, 9.0, 23.0]);
    assert_eq!([traffic.dst_host_count, traffic.dst_host_srv_rerror_rate], [32.0, 0.41]);
    assert_eq!([content.hot, content.is_guest_login], [10.0, 22.0]);
}

#[test]
fn every_way_to_save_the_rows_reads_alike() {
    let clean = format!("{ROW},normal,20\n{ROW},satan,7\n");
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let attributes: String =
        titles().iter().map(|name| format!("@ATTRIBUTE '{name}' {{a,b,c}}\r\n")).collect();
    let expected = read(clean.clone()).unwrap();
    assert_eq!(read(gzip.finish().unwrap()).as_ref(), Ok(&expected));
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")),
        format!("NSL-KDD, a sample\n\n{clean}"),
        format!("{},level\n{clean}", titles().join(",").to_uppercase().replace('_', " ")),
        format!("{ROW},normal.\n{ROW},probe\n"),
        format!("% Weka\r\n@relation kdd\r\n{attributes}@data\r\n{ROW},'normal'\r\n% end\r\n{ROW},satan"),
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', "\t").to_uppercase(),
    ] {
        assert_eq!(read(text.clone()).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    let second = |old, new| format!("{ROW},normal\n{}\n", format!("{ROW},normal").replacen(old, new, 1));
    for (text, cause) in [
        (second("udp", "sctp"), "line 2, column 2 (`protocol_type`): `sctp` is no protocol"),
        (second("domain_u", "\u{1b}[2J"), "column 3 (`service`): `\\u{1b}[2J` is not a service"),
        (second(",5,", ",-5,"), "column 5 (`src_bytes`): `-5` is not from 0"),
        (second(",5,", ",?,"), "`?` is not a number"),
        (second("0.25", "25"), "(`serror_rate`): `25` is not from 0 to 1.0"),
        (second("normal", "odd"), "`odd` is no label"),
        (second(",5,6,7", ""), "line 2: the row has 39 cells but the first row on line 1 has 42"),
        (format!("{ROW}\n"), "has no column `label`"),
        (format!("{ROW},\n"), "no row has a label"),
        (
            format!("{}\n{ROW},normal\n", titles().join(",").replace(",hot,", ",warm,")),
            "all 13 content features or none",
        ),
        ("t,q1\n0,1\n".into(), "has no column `protocol_type`"),
        (String::new(), "the file is empty"),
    ] {
        let message = read(text).unwrap_err();
        assert!(message.starts_with("kdd.txt") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_flow_table_reads_back_without_its_unlabelled_rows() {
    let examples = without_content(made_up(9, 0)).examples;
    let mut bytes = Vec::new();
    let mut table = FlowWriter::new(&mut bytes, &["time", "source"]).unwrap();
    for Example { connection, label } in &examples {
        table.write(&[&1.5, &"10.0.0.7"], connection, None).unwrap();
        table.write(&[&1.5, &"fe80::1"], connection, Some(*label)).unwrap();
    }
    drop(table);
    let data = Dataset::from_bytes("flows.csv", bytes).unwrap();
    assert_eq!((data.examples, data.unlabelled), (examples, 9));
}
