//! The MCAP container (<https://mcap.dev/spec>), as messages on our [`Topic`]s.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use bytes::{Buf, BufMut};
use mcap::records::{MessageHeader, op};
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};
use mcap::write::NoSeek;
use mcap::{Compression, McapError, WriteOptions};

use crate::error::invalid;
use crate::format::{Channel, Topic};

/// A chunk is written once it holds this much: about half a second of a seven-axis arm at 250 Hz.
const CHUNK_BYTES: u64 = 256 << 10;
/// The largest record, and the largest chunk once unpacked. The largest real one holds the cell's files.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// Writes from front to back, so that whatever was written can be read.
pub(crate) struct Writer<W: Write> {
    file: mcap::Writer<NoSeek<W>>,
    /// The latest of each topic.
    headers: Vec<MessageHeader>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, library: &str) -> io::Result<Self> {
        let options = WriteOptions::new().library(library).disable_seeking(true);
        // The default level takes 2.5 MB more memory, and gains little on chunks this short.
        let options =
            options.compression(Some(Compression::Zstd)).compression_level(1).compression_threads(0);
        // An index of the messages would be a seventh of the file, and the chunks are short without one.
        let options = options.chunk_size(Some(CHUNK_BYTES)).emit_message_indexes(false);
        let mut file = options.create(NoSeek::new(out)).map_err(into_io)?;
        let declare = |topic: Topic| {
            let Channel { topic, encoding, schema_name, schema_encoding, schema } = topic.channel();
            let schema = file.add_schema(schema_name, schema_encoding, schema.as_bytes())?;
            let channel_id = file.add_channel(schema, topic, encoding, &BTreeMap::new())?;
            Ok(MessageHeader { channel_id, sequence: 0, log_time: 0, publish_time: 0 })
        };
        let headers = Topic::ALL.into_iter().map(declare).collect::<Result<_, _>>().map_err(into_io)?;
        Ok(Self { file, headers })
    }

    /// Add a message, with its time in ns.
    pub fn message(&mut self, topic: Topic, time: u64, data: &[u8]) -> io::Result<()> {
        let header = &mut self.headers[topic as usize];
        (header.sequence, header.log_time, header.publish_time) =
            (header.sequence.wrapping_add(1), time, time);
        self.file.write_to_known_channel(header, data).map_err(into_io)
    }

    /// Write the open chunk.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(into_io)
    }

    /// Write the summary and the footer.
    pub fn finish(mut self) -> io::Result<W> {
        self.file.finish().map_err(into_io)?;
        Ok(self.file.into_inner().into_inner())
    }
}

/// Reads from front to back, in bounded memory. It needs no index or footer.
pub(crate) struct Reader<R> {
    source: R,
    records: LinearReader,
    topics: BTreeMap<u16, Topic>,
    /// The body of the latest record.
    record: Vec<u8>,
    /// The bytes that have been read, and those up to the latest sound record.
    read: u64,
    sound: u64,
    is_closed: bool,
    ended: bool,
    cut_short: bool,
}

impl<R: Read> Reader<R> {
    /// A file that `is_closed`, as its last bytes show, is damaged if its records end early.
    pub fn new(source: R, is_closed: bool) -> Self {
        let options = LinearReaderOptions::default()
            .with_prevalidate_chunk_crcs(true)
            .with_validate_data_section_crc(true);
        let records = LinearReader::new_with_options(options.with_record_length_limit(MAX_RECORD_BYTES));
        let (topics, record, read, sound, ended, cut_short) = Default::default();
        Self { source, records, topics, record, read, sound, is_closed, ended, cut_short }
    }

    /// The next message on one of our topics.
    pub fn next_message(&mut self) -> io::Result<Option<(Topic, &[u8])>> {
        while let Some(op) = self.next_record()? {
            let mut body = self.record.as_slice();
            if op == op::CHANNEL {
                let (id, _schema) = (body.try_get_u16_le()?, body.try_get_u16_le()?);
                self.topics.extend(Topic::named(get_counted(&mut body)?).map(|topic| (id, topic)));
            } else if op == op::MESSAGE
                && let Some(&topic) = self.topics.get(&body.try_get_u16_le()?)
            {
                return Ok(Some((topic, message(&self.record)?.1)));
            }
        }
        Ok(None)
    }

    /// The body of the latest record.
    pub fn record(&self) -> &[u8] {
        &self.record
    }

    /// Go on to the next record, and give its opcode.
    pub fn next_record(&mut self) -> io::Result<Option<u8>> {
        while !self.ended {
            // The library's own parser of records would reserve whatever a length in one claims.
            let (op, body) = match self.records.next_event() {
                Some(Ok(LinearReadEvent::ReadRequest(bytes))) => {
                    let bytes = self.source.read(self.records.insert(bytes.min(CHUNK_BYTES as usize)))?;
                    self.records.notify_read(bytes);
                    self.read += bytes as u64;
                    continue;
                }
                Some(Err(McapError::BadMagic)) => {
                    return Err(io::Error::new(
                        io::ErrorKind::Unsupported,
                        "it is not a recording, which is an MCAP file",
                    ));
                }
                // No record starts with 0. Some file systems leave zeros where a write did not arrive.
                None
                | Some(Err(McapError::UnexpectedEof) | Ok(LinearReadEvent::Record { opcode: 0, .. })) => {
                    if self.is_closed {
                        return Err(invalid("its records break off, though it was closed"));
                    }
                    (self.ended, self.cut_short) = (true, true);
                    continue;
                }
                Some(Err(error)) => return Err(into_io(error)),
                Some(Ok(LinearReadEvent::Record { opcode, data })) => (opcode, data),
            };
            (self.sound, self.ended) = (self.read, op == op::DATA_END);
            if self.ended && body.len() != 4 {
                return Err(invalid("its data ends in a record of the wrong size"));
            }
            body.clone_into(&mut self.record);
            return Ok(Some(op));
        }
        Ok(None)
    }

    /// How much of the file is known to be sound.
    pub fn position(&self) -> u64 {
        self.sound
    }

    /// Whether the file ended without having been closed.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }
}

/// The time in ns at which a message was logged, and its data, from the body of its record.
pub(crate) fn message(mut body: &[u8]) -> io::Result<(u64, &[u8])> {
    let (_channel, _sequence) = (body.try_get_u16_le()?, body.try_get_u32_le()?);
    let (logged, _published) = (body.try_get_u64_le()?, body.try_get_u64_le()?);
    Ok((logged, body))
}

pub(crate) fn into_io(error: McapError) -> io::Error {
    match error {
        McapError::Io(error) => error,
        McapError::RecordTooLarge { len: bytes, .. } | McapError::ChunkTooLarge(bytes) => {
            invalid(format!("a record claims {bytes} bytes, and the limit is {} MiB", MAX_RECORD_BYTES >> 20))
        }
        error => invalid(error),
    }
}

/// Append `bytes` after their length in 4 bytes, as both MCAP and ROS 1 store a string.
pub(crate) fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_u32_le(bytes.len() as u32);
    out.put_slice(bytes);
}

/// Take what [`put_counted`] appended.
pub(crate) fn get_counted<'a>(from: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = from.try_get_u32_le()?;
    get_bytes(from, length as usize)
}

fn get_bytes<'a>(from: &mut &'a [u8], length: usize) -> io::Result<&'a [u8]> {
    from.split_off(..length).ok_or_else(|| invalid("a length points past the end of its record"))
}
