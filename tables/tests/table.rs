//! Tables as people save them, and as we write them.

use std::io::{Cursor, Read, repeat};

use armwarden_tables::{Error, MAX_COLUMNS, Table, TableWriter};

/// The line, `t` and `x` of each row.
fn read_from(reader: impl Read + Send + 'static) -> Result<Vec<(u64, [f64; 2])>, Error> {
    let mut table = Table::from_reader("in.csv", reader)?;
    let (t, x) = (table.find(&["t"])?.expect("no t"), table.find(&["x"])?.expect("no x"));
    let mut rows = Vec::new();
    while let Some(mut row) = table.next_row()? {
        rows.push((row.line(), [row.number(t)?, row.number(x)?]));
    }
    Ok(rows)
}

fn read(text: impl AsRef<[u8]>) -> Result<Vec<(u64, [f64; 2])>, Error> {
    read_from(Cursor::new(text.as_ref().to_vec()))
}

fn values(text: impl AsRef<[u8]>) -> Vec<[f64; 2]> {
    let rows = read(&text).unwrap_or_else(|error| panic!("{}: {error}", text.as_ref().escape_ascii()));
    rows.into_iter().map(|(_, values)| values).collect()
}

const VALUES: [[f64; 2]; 2] = [[0.0, -1.125], [0.5, 2000.0]];

#[test]
fn every_way_of_saving_gives_the_same_numbers() {
    for text in [
        "t,x\n0,-1.125\n0.5,2000\n",
        "\u{feff}t,x\r\n0,-1.125\r\n0.5,2E+03",
        "t,x\r0,\u{2212}1.125\r.5,+2000.\r",
        "t;x\n0;-1,125\n0,5;2000\n",
        "t;x\n0;-1.125\n0.5;2000\n",
        "t\tx\n0\t-1,125\n0,5\t2,0e3\n",
        "t,x\n0,\"-1,125\"\n\"0,5\",2000\n",
        "sep=|\nt|x\n0|-1.125\n0.5|2000\n",
        "\"T\", \"X\"\n \"0\" ,\u{a0}-1.125 \n0.5 , 2000\n",
        "t,x,\n0,-1.125,\n,,\n\n  \n0.5,2000,\n,,\n",
        ",t,x\n0,0,-1.125\n1,0.5,2000\n",
        "# a \"comment, with, commas\nt,x\n# 1,2\n0,-1.125\n  # more\n0.5,2000\n# end",
        "# made by a script\n# t,x\n0,-1.125\n0.5,2000\n",
        "Log of arm A, cell B, Monday\n\nt,x\n0,-1.125\n0.5,2000\n",
        "Export;\nRate;250\n;\nt;x\n0;-1,125\n0,5;2000\n",
        "t,x,y\ns,-,-\n0,-1.125,\n0.5,2000,\n",
        "t;x\n0,0;-1,125\n0,5;2.0e3\n",
        "t,x\ns,rad\n0,-1.125\n0.5,2000\n",
        "\"t\n[s]\",x (m)\n0,-1.125\n0.5,2000\n",
        "t,x,note,note\n0,-1.125,\"two\n# lines\",n/a\n0.5,2000\n",
    ] {
        assert_eq!(values(text), VALUES, "{text:?}");
    }
}

#[test]
fn other_encodings_give_the_same_numbers() {
    let utf16 = "\u{feff}t\tx\r\n0\t-1.125\r\n0.5\t2000\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(values(utf16.collect::<Vec<_>>()), VALUES);
    assert_eq!(values(b"t,x,Gr\xf6\xdfe\n0,-1.125,\xe4\n0.5,2000,\n"), VALUES);
}

#[test]
fn lines_are_counted_as_an_editor_counts_them() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "title\n\nt,x,note\n# comment\n0,1,\"a\nb\"\n\n,,\n1,2,\n".replace('\n', end);
        assert_eq!(read(text).unwrap(), [(5, [0.0, 1.0]), (9, [1.0, 2.0])], "{end:?}");
    }
}

#[test]
fn a_long_file_is_read_to_its_end() {
    let rows: String = (0..200_000).map(|t| format!("{t};0,25\r\n")).collect();
    let rows = read(format!("t;x\r\n{rows}")).unwrap();
    assert_eq!(rows.len(), 200_000);
    assert!(rows.iter().zip(0..).all(|(row, t)| *row == (t + 2, [t as f64, 0.25])));
}

#[test]
fn faults_are_named_with_their_place() {
    for (text, message) in [
        ("", "in.csv: the file is empty"),
        ("0,1\n2,3\n", "in.csv: there is no header"),
        ("t,x\n\n", "line 1: there are no rows below the header"),
        ("t,x,X\n0,1,2\n", "line 1, column 3 (`X`): it duplicates column 2 (`x`)"),
        ("t,x\n0,1\n1,\n", "line 3, column 2 (`x`): the cell is empty"),
        ("t,x\n0,NaN\n", "line 2, column 2 (`x`): `NaN` is not a finite number"),
        ("t,x\n0,-inf\n", "`-inf` is not a finite number"),
        ("t,x\n0,1e999\n", "`1e999` is not a finite number"),
        ("t,x\n0,1 rad\n", "`1 rad` is not a number"),
        ("t,x\n0,1\n#N/A,2\n", "line 3, column 1 (`t`): `#N/A` is not a number"),
        ("t,x\n0,\u{1b}[2J\n", "`\\u{1b}[2J` is not a number"),
        ("t,x\n0,\"1,234.5\"\n", "`1,234.5` has thousands separators"),
        ("t;x\n0;1 234,5\n", "`1 234,5` has thousands separators"),
        ("t,x\n0,\"1,234\"\n", "`1,234` has a comma but the file uses the decimal point"),
        ("t;x\n0,5;1.234\n", "`1.234` has a point but the file uses the decimal comma"),
        ("t;x\n0;1.234\n", "`1.234` may have a decimal mark or a thousands separator"),
        ("t,x,\n0,1,5\n", "line 2: the row has 3 cells but the header on line 1 has 2"),
        ("t,x,y\n0,1,2\n1,2\n", "line 3: the row has 2 cells but the header on line 1 has 3"),
        ("t,x,note\n0,1,\"oops\n1,2,\n", "line 2: a quote opens here and never closes"),
    ] {
        let error = read(text).expect_err(text).to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn endless_and_oversized_rows_are_refused() {
    let start = || Cursor::new("t,x\n0,1\n");
    for (error, message) in [
        (read_from(repeat(0)), "line 1: the row is longer than 256 KiB"),
        (read_from(start().chain(repeat(b'7'))), "line 3: the row is longer than 256 KiB"),
        (read_from(start().chain(&b"\""[..]).chain(repeat(b'\n'))), "line 3: the row is longer than 256 KiB"),
        (read(format!("t,x{}\n0,1\n", ",y".repeat(MAX_COLUMNS))), "line 1: there are over 4096 columns"),
    ] {
        let error = error.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn written_numbers_read_back_to_the_same_bits() {
    let rows = [[0.1 + 0.2, -0.0], [f64::MAX, 5e-324], [1.234, -1.0 / 3.0]];
    let mut text = Vec::new();
    let mut writer = TableWriter::new(&mut text, ["t", "x"]).unwrap();
    rows.iter().for_each(|row| writer.write_row(row).unwrap());
    assert!(writer.write_row(&[1.0]).is_err());
    writer.finish().unwrap();
    let bits = |rows: &[[f64; 2]]| rows.iter().flatten().map(|value| value.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&values(text)), bits(&rows));
}

#[test]
fn written_titles_stay_text() {
    let mut text = Vec::new();
    TableWriter::new(&mut text, ["=1+1", " @a", "tau:a;-2", "b,c", "\t=\u{1b}"]).unwrap().finish().unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), "'=1+1,' @a,tau:a;'-2,\"b,c\",\\t=\\u{1b}\n");
}
