//! Tables and logs as people save them.

use armwarden_monitors::{Kind, Stream};

fn read(kind: Kind, name: &str, text: &str) -> Stream {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    Stream::read(kind, &folder.path().join(name), None).unwrap()
}

#[test]
fn a_switch_may_be_spelled_in_words_and_a_missing_label_is_no_attack() {
    let stream =
        read(Kind::Invariants, "t.csv", "t,door,lamp,flow,label\n0,TRUE,off,2,NaN\n1,False,ON,3,0\n");
    assert_eq!(Vec::from_iter(stream.rows()), [[1.0, 0.0, 2.0], [0.0, 1.0, 3.0]]);
    assert_eq!(stream.labels, [None, Some(0)]);
}

#[test]
fn a_table_of_frames_gives_the_same_as_their_log() {
    let log = read(Kind::Bus, "a.log", "(0.1) can0 18FEF100#01020304\n(0.2) can0 201#0A0B\n");
    let table = read(Kind::Bus, "a.csv", "t,id,data\n0.1,18FEF100,1 2 3 4\n0.2,0x201,0x0a 0x0b\n");
    assert_eq!(table.frames(), log.frames());
}

#[test]
fn a_bus_keeps_its_number_whichever_speaks_first() {
    let [one, other] = ["(0.1) can0 100#\n(0.2) can1 200#\n", "(0.1) can1 200#\n(0.2) can0 100#\n"]
        .map(|text| read(Kind::Bus, "a.log", text));
    assert_eq!(one.frames(), [other.frames()[1], other.frames()[0]]);
}
