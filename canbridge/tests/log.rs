//! Logs of frames, as their tools write them and as people save them.

use std::time::Duration;

use armwarden_canbridge::log::{Entry, Error, Reader};
use armwarden_canbridge::{Frame, FrameKind};

fn read(text: &str) -> Result<Vec<Entry>, Error> {
    Reader::new(text.as_bytes()).collect()
}

fn frames(text: &str) -> Vec<String> {
    read(text).unwrap().iter().map(|entry| entry.frame.to_string()).collect()
}

#[test]
fn each_kind_of_frame_is_written_as_it_was_read() {
    let log = "(1700000000.000001) can0 201#0F0010270000 R
(1700000000.004000) can0 080# T
(1700000000.004100) can1 00000123#AB
(1700000000.004200) can0 701#R
(1700000000.004300) can0 123##0000102030405060708090A0B
(1700000000.004400) can0 20000040#0000000000000000
";
    let entries = read(log).unwrap();
    assert_eq!(entries.iter().map(|entry| format!("{entry}\n")).collect::<String>(), log);
    let (time, frame) = (Duration::new(1_700_000_000, 1000), Frame::new(0x201, &[0x0F, 0, 0x10, 0x27, 0, 0]));
    assert_eq!(entries[0], Entry { time: Some(time), interface: "can0".into(), frame, sent: Some(false) });
    let kinds: Vec<_> =
        entries[2..].iter().map(|Entry { frame, .. }| (frame.kind, frame.id, frame.extended)).collect();
    use FrameKind::{Data, Error, Fd, Remote};
    assert_eq!(
        kinds,
        [(Data, 0x123, true), (Remote, 0x701, false), (Fd, 0x123, false), (Error, 0x40, false)]
    );
}

#[test]
fn a_data_sets_labels_after_a_frame_are_passed_over() {
    assert_eq!(frames("(0.1) can0 110#02 False\tFalse\n(0.2) can0 410#03 1\t0\n"), ["110#02", "410#03"]);
}

#[test]
fn what_a_terminal_shows_gives_the_same_frames() {
    let screen = "\u{feff}$ candump any\r\n\r\n  can0  080   [0] \r
 (000.004000)  can0  20c   [2]  0f 00   '..'\r
 (2027-01-01 00:00:01.500000)  can0  TX - -  701   [1]  remote request\r
  can0  00000123  [02]  01 02\r
  can0  20000004   [8]  00 04 00 00 00 00 00 00   ERRORFRAME\r\n^C";
    assert_eq!(frames(screen), ["080#", "20C#0F00", "701#R", "00000123##00102", "20000004#0004000000000000"]);
    let times: Vec<_> =
        read(screen).unwrap().iter().map(|entry| entry.time.map(|it| it.as_millis())).collect();
    assert_eq!(times, [None, Some(4), Some(1_798_761_601_500), None, None]);
}

#[test]
fn a_broken_line_is_named_and_never_guessed_at() {
    let overlong = format!("can0 080#{}", " ".repeat(5000));
    for line in [
        "can0 201#0F0",
        "can0 801#00",
        "can0 201#000102030405060708",
        "can0 201 [3] 00 01",
        "(x) can0 080#",
        &overlong,
    ] {
        assert!(matches!(read(&format!("can0 080#\n\n{line}\ncan0 080#")), Err(Error::Line(3))), "{line}");
    }
    for text in ["", "t,q1\n0,0\n", &"\0".repeat(1 << 20)] {
        assert!(matches!(read(text), Err(Error::NoFrames)));
    }
}

#[test]
fn asc_and_trc_logs_give_the_frames_and_times_that_candump_would() {
    let expected = read("(0.004000) can0 201#0F00 R\n(0.012500) can0 00000123#R T\n").unwrap();
    for log in [
        "date Fri Jan 1 2027\nbase hex  timestamps absolute\nBegin Triggerblock\n 0.000000 Start of measurement
         0.004000 1  201  Rx   d 2 0F 00  Length = 1\n 0.012500 1  123x  Tx   r\nEnd TriggerBlock",
        "base dec timestamps relative\r\n0,004 1 513 Rx d 2 15 0\r\n\r\n0,0085 1 291x Tx r\r\n",
        ";$FILEVERSION=1.1\n;\n  1)  4.0  Rx  0201  2  0F 00\n  2)  9.0  Warng  FFFFFFFF  4  00 00 00 08
         3)  12.5  Tx  00000123  0  RTR",
        "\u{feff};$FILEVERSION=2.1\n;$COLUMNS=N,O,T,B,I,d,R,L,D\n1 4.000 DT 1 0201 Rx - 2 0f 00
         2 12.500 RR 1 00000123 Tx - 0",
    ] {
        assert_eq!(read(log).unwrap(), expected, "{log}");
    }
    for log in ["base hex\n0.004 1 201 Rx d 3 0F 00\n", ";$FILEVERSION=1.1\n1) 4.0 Rx 0201 2 0F 0G\n"] {
        assert!(matches!(read(log), Err(Error::Line(2))), "{log}");
    }
}

#[test]
fn what_candump_and_a_shell_add_around_frames_is_skipped_and_a_gap_is_named() {
    let frames =
        |text: &str| Reader::new(text.as_bytes()).collect::<Result<Vec<_>, _>>().map(|all| all.len());
    let sync = "(0.004000) can0 080#\n";
    for extra in ["(0.008000) can0 20", "^C\nop@gateway:~$ \n", "\tcontroller-problem{rx-overflow}\n"] {
        assert_eq!(frames(&format!("{sync}{sync}{extra}")).unwrap(), 2, "{extra}");
    }
    let gap = frames(&format!("{sync}DROPCOUNT: dropped 3 CAN frames on 'can0' socket\n{sync}"));
    assert!(gap.unwrap_err().to_string().starts_with("line 2 says that frames were dropped"));
}

#[test]
fn a_classic_frame_on_an_fd_channel_is_told_by_its_flags() {
    let line = |flags| {
        format!("base hex timestamps absolute\n0.008 CANFD 1 Rx 201 0 0 2 2 0F 00 102203 133 {flags} 0 0\n")
    };
    assert_eq!([frames(&line("200000")), frames(&line("201000"))], [["201#0F00"], ["201##00F00"]]);
}
