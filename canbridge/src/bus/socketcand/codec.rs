//! The text of socketcand's raw mode (`doc/protocol.md` in linux-can/socketcand), with no I/O or allocation.

use std::fmt;
use std::time::Duration;

use arrayvec::{ArrayString, ArrayVec};

use crate::{Frame, FrameKind};

/// The longest message that is read, with the space before it. A frame takes about 50 bytes.
pub const MAX_MESSAGE_BYTES: usize = 256;

/// The longest message that [`encode_send`] makes.
pub const MAX_SEND_BYTES: usize = 43;

const MAX_DATA_BYTES: usize = 8;

/// The words in a message.
pub type Text = ArrayString<MAX_MESSAGE_BYTES>;

/// Empty if the `words` are too long for any message.
pub fn text(words: &str) -> Text {
    Text::from(words).unwrap_or_default()
}

/// What stands between `<` and `>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The server's greeting.
    Hi,
    /// The client chooses a bus.
    Open(Text),
    /// The client asks for every frame.
    RawMode,
    /// The server agrees.
    Ok,
    /// A sign of life, which the server returns.
    Echo,
    /// A data frame from the client.
    Send(Frame),
    /// A data or error frame from the server, with its time since 1970.
    Frame(Frame, Duration),
    /// The server refuses.
    Error(Text),
}

/// Text that is not a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A command that raw mode lacks, or no command at all.
    Unknown,
    /// A frame with a bad identifier, length or byte.
    BadFrame,
    /// No `>` within [`MAX_MESSAGE_BYTES`]. The stream cannot be read any further.
    TooLong,
}

/// Whether the protocol can express `frame`: it has no flags for remote or FD frames.
pub fn can_carry(frame: &Frame) -> bool {
    let id_bits = if frame.extended { 29 } else { 11 };
    matches!(frame.kind, FrameKind::Data | FrameKind::Fd)
        && frame.id >> id_bits == 0
        && frame.data.len() <= MAX_DATA_BYTES
}

/// Takes the first message off `text`, or gives `None` if its end has yet to come.
pub fn decode(text: &mut &[u8]) -> Option<Result<Message, Fault>> {
    let Some(end) = text.iter().take(MAX_MESSAGE_BYTES).position(|&byte| byte == b'>') else {
        return (text.len() >= MAX_MESSAGE_BYTES).then_some(Err(Fault::TooLong));
    };
    let inside =
        text[..end].trim_ascii_start().strip_prefix(b"<").and_then(|bytes| str::from_utf8(bytes).ok());
    *text = &text[end + 1..];
    Some(inside.ok_or(Fault::Unknown).and_then(parse))
}

fn parse(inside: &str) -> Result<Message, Fault> {
    // Each word but the last has a space behind it.
    let words: ArrayVec<_, { MAX_MESSAGE_BYTES / 2 }> = inside.split_ascii_whitespace().collect();
    Ok(match words[..] {
        ["hi"] => Message::Hi,
        ["open", name] => Message::Open(text(name)),
        ["rawmode"] => Message::RawMode,
        ["ok"] => Message::Ok,
        ["echo"] => Message::Echo,
        ["send", ref words @ ..] => parse_send(words).ok_or(Fault::BadFrame)?,
        ["frame", ref words @ ..] => parse_frame(words).ok_or(Fault::BadFrame)?,
        ["error", ref words @ ..] => parse_error_frame(words)
            .unwrap_or_else(|| Message::Error(text(inside.trim().trim_start_matches("error").trim()))),
        _ => return Err(Fault::Unknown),
    })
}

fn parse_send(words: &[&str]) -> Option<Message> {
    let [id, length, bytes @ ..] = words else { return None };
    let frame = data_frame(id, bytes.iter().map(|byte| byte.as_bytes()))?;
    (hex(length.as_bytes())? as usize == bytes.len()).then_some(Message::Send(frame))
}

/// The server writes the bytes as one word; its documentation shows them with spaces.
fn parse_frame(words: &[&str]) -> Option<Message> {
    let [id, time, bytes @ ..] = words else { return None };
    if bytes.iter().any(|word| word.len() % 2 != 0) {
        return None;
    }
    let frame = data_frame(id, bytes.iter().flat_map(|word| word.as_bytes().chunks(2)))?;
    Some(Message::Frame(frame, parse_time(time)?))
}

fn parse_error_frame(words: &[&str]) -> Option<Message> {
    let [class, time] = words else { return None };
    let frame = Frame { id: hex(class.as_bytes())?, kind: FrameKind::Error, ..Frame::new(0, &[]) };
    Some(Message::Frame(frame, parse_time(time)?))
}

/// An identifier of eight digits is an extended one, whatever its value.
fn data_frame<'a>(id: &str, bytes: impl Iterator<Item = &'a [u8]>) -> Option<Frame> {
    let mut frame = Frame { id: hex(id.as_bytes())?, extended: id.len() == 8, ..Frame::new(0, &[]) };
    for byte in bytes {
        frame.data.try_push(hex(byte)?.try_into().ok()?).ok()?;
    }
    can_carry(&frame).then_some(frame)
}

fn parse_time(word: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(word.parse().ok()?).ok()
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits
        .iter()
        .try_fold(0u32, |value, &digit| Some(value.checked_mul(16)? | char::from(digit).to_digit(16)?))
}

/// An identifier of eight digits is an extended one.
fn id_digits(frame: &Frame) -> usize {
    if frame.extended { 8 } else { 3 }
}

/// A [`Message::Send`] of a frame that the protocol [can carry](can_carry). The control thread writes these, and
/// `fmt` would take it several times as long.
pub fn encode_send(frame: &Frame) -> ArrayVec<u8, MAX_SEND_BYTES> {
    let word = |value: u32, digits: usize| {
        let digit = move |place: usize| b"0123456789ABCDEF"[(value >> (4 * place)) as usize & 0xF];
        (0..digits).rev().map(digit).chain(*b" ")
    };
    let data = frame.data.iter().take(MAX_DATA_BYTES).flat_map(|&byte| word(byte.into(), 2));
    let words = word(frame.id, id_digits(frame)).chain(word(frame.data.len() as u32, 1)).chain(data);
    b"< send ".iter().copied().chain(words).chain(*b">").collect()
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hi => f.write_str("< hi")?,
            Self::Open(name) => write!(f, "< open {name}")?,
            Self::RawMode => f.write_str("< rawmode")?,
            Self::Ok => f.write_str("< ok")?,
            Self::Echo => f.write_str("< echo")?,
            Self::Error(reason) => write!(f, "< error {reason}")?,
            Self::Send(frame) => return write!(f, "{}", encode_send(frame).escape_ascii()),
            Self::Frame(frame, time) => {
                let is_error = frame.kind == FrameKind::Error;
                write!(
                    f,
                    "< {} {:02$X} ",
                    if is_error { "error" } else { "frame" },
                    frame.id,
                    id_digits(frame)
                )?;
                write!(f, "{}.{:06}", time.as_secs(), time.subsec_micros())?;
                if !is_error {
                    // Also before no data: python-can counts the spaces.
                    f.write_str(" ")?;
                    frame.data.iter().try_for_each(|byte| write!(f, "{byte:02X}"))?;
                }
            }
        }
        f.write_str(" >")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: Duration = Duration::from_micros(23_015_625);

    fn decode_one(text: &str) -> Option<Result<Message, Fault>> {
        decode(&mut text.as_bytes())
    }

    fn examples() -> [(&'static str, Message); 12] {
        let extended = Frame { extended: true, ..Frame::new(0x1a, &[0xff]) };
        let bus_off = Frame { kind: FrameKind::Error, ..Frame::new(0x40, &[]) };
        [
            ("< hi >", Message::Hi),
            ("< open can0 >", Message::Open(text("can0"))),
            ("< rawmode >", Message::RawMode),
            ("< ok >", Message::Ok),
            ("< echo >", Message::Echo),
            ("< error could not open bus >", Message::Error(text("could not open bus"))),
            ("< send 080 0 >", Message::Send(Frame::new(0x80, &[]))),
            ("< send 0000001A 1 FF >", Message::Send(extended.clone())),
            ("< frame 181 23.015625 010A >", Message::Frame(Frame::new(0x181, &[1, 10]), TIME)),
            ("< frame 080 23.015625  >", Message::Frame(Frame::new(0x80, &[]), TIME)),
            ("< frame 0000001A 23.015625 FF >", Message::Frame(extended, TIME)),
            ("< error 040 23.015625 >", Message::Frame(bus_off, TIME)),
        ]
    }

    #[test]
    fn messages_match_the_wire_both_ways() {
        for (text, message) in examples() {
            assert_eq!(message.to_string(), text);
            assert_eq!(decode_one(text), Some(Ok(message)));
        }
    }

    #[test]
    fn other_programs_spellings_are_read() {
        for (text, message) in [
            ("< send 201 2 1 a >", Message::Send(Frame::new(0x201, &[1, 10]))),
            ("\r\n< send 80 0  >", Message::Send(Frame::new(0x80, &[]))),
            ("< frame 123 23.015625 11 22 >", Message::Frame(Frame::new(0x123, &[0x11, 0x22]), TIME)),
        ] {
            assert_eq!(decode_one(text), Some(Ok(message)));
        }
    }

    #[test]
    fn an_unfinished_message_is_left_for_later() {
        for (text, message) in examples() {
            for cut in 0..text.len() {
                let stream = format!("{text}{}", &text[..cut]);
                let mut rest = stream.as_bytes();
                assert_eq!(decode(&mut rest), Some(Ok(message.clone())));
                assert_eq!(decode(&mut rest), None);
                assert_eq!(rest.len(), cut);
            }
        }
    }

    #[test]
    fn bad_frames_are_refused_and_never_trimmed_to_fit() {
        for text in [
            "< send >",
            "< send 800 0 >",
            "< send 20000000 0 >",
            "< send 100000201 0 >",
            "< send +1 0 >",
            "< send 201 2 1 >",
            "< send 201 1 1 2 >",
            "< send 201 1 100 >",
            "< send 201 9 1 2 3 4 5 6 7 8 9 >",
            "< frame 181 1.0 010 >",
            "< frame 181 -1 01 >",
            "< frame 181 1.0 0é0 >",
        ] {
            assert_eq!(decode_one(text), Some(Err(Fault::BadFrame)), "{text}");
        }
        for text in [">", "<>", "< bcmmode >", "text < hi >"] {
            assert_eq!(decode_one(text), Some(Err(Fault::Unknown)), "{text}");
        }
        assert_eq!(decode_one(&format!("< hi{}>", " ".repeat(MAX_MESSAGE_BYTES))), Some(Err(Fault::TooLong)));
    }

    #[test]
    fn no_change_of_one_byte_yields_a_frame_out_of_range() {
        for (text, _) in examples() {
            for (index, byte) in (0..text.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte))) {
                let mut changed = text.as_bytes().to_vec();
                changed[index] = byte;
                if let Some(Ok(Message::Send(frame) | Message::Frame(frame, _))) = decode(&mut &changed[..]) {
                    assert!(can_carry(&frame) || frame.kind == FrameKind::Error, "{frame:?}");
                }
            }
        }
    }
}
