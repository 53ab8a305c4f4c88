//! Reads the messages of an MCAP file from front to back, in bounded memory. It needs no index or footer.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use bytes::Buf;
use lz4_flex::frame::FrameDecoder;

use super::{COMPRESSION, MAGIC, get_bytes, get_counted, op};
use crate::error::invalid;

/// The largest record, and the largest chunk once unpacked. The largest real one holds the cell's files.
const MAX_RECORD_BYTES: u64 = 64 << 20;

pub(crate) struct Reader<R, T> {
    source: R,
    /// Tells a topic of interest by its name.
    recognise: fn(&[u8]) -> Option<T>,
    topics: BTreeMap<u16, T>,
    /// Where in the file the latest record starts and ends.
    place: Range<u64>,
    record: Vec<u8>,
    /// The records of the latest chunk, and how many of their bytes have been read.
    chunk: Vec<u8>,
    consumed: usize,
    ended: bool,
    cut_short: bool,
}

impl<R: Read, T: Copy> Reader<R, T> {
    pub fn new(mut source: R, recognise: fn(&[u8]) -> Option<T>) -> io::Result<Self> {
        let mut record = Vec::new();
        source.by_ref().take(MAGIC.len() as u64).read_to_end(&mut record)?;
        if record != MAGIC {
            return Err(invalid("it is not a recording, which is an MCAP file"));
        }
        let (topics, place, chunk) = (BTreeMap::new(), 0..MAGIC.len() as u64, Vec::new());
        Ok(Self {
            source,
            recognise,
            topics,
            place,
            record,
            chunk,
            consumed: 0,
            ended: false,
            cut_short: false,
        })
    }

    /// The next message on a topic of interest.
    pub fn next_message(&mut self) -> io::Result<Option<(T, &[u8])>> {
        loop {
            if self.consumed == self.chunk.len() && !self.next_chunk()? {
                return Ok(None);
            }
            let mut rest = &self.chunk[self.consumed..];
            let (op, length) = (rest.try_get_u8()?, rest.try_get_u64_le()?);
            let mut body = get_bytes(&mut rest, length)?;
            self.consumed = self.chunk.len() - rest.len();
            if op == op::CHANNEL {
                self.topics.extend(channel(body, self.recognise)?);
            } else if op == op::MESSAGE
                && let Some(&topic) = self.topics.get(&body.try_get_u16_le()?)
            {
                get_bytes(&mut body, 4 + 8 + 8)?; // Its sequence number and two times.
                let data = self.consumed - body.len()..self.consumed;
                return Ok(Some((topic, &self.chunk[data])));
            }
        }
    }

    /// Where in the file the latest record starts.
    pub fn position(&self) -> u64 {
        self.place.start
    }

    /// Whether the file ended without having been closed.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    fn next_chunk(&mut self) -> io::Result<bool> {
        self.chunk.clear();
        self.consumed = 0;
        while !self.ended && self.chunk.is_empty() {
            match self.next_record()? {
                Some(op::CHUNK) => unpack(&self.record, &mut self.chunk)?,
                Some(op::CHANNEL) => self.topics.extend(channel(&self.record, self.recognise)?),
                Some(op::DATA_END) => self.ended = true,
                Some(_) => {}
                None => (self.ended, self.cut_short) = (true, true),
            }
        }
        Ok(!self.ended)
    }

    /// None where a kill or a power cut ended the file.
    fn next_record(&mut self) -> io::Result<Option<u8>> {
        self.place.start = self.place.end;
        let mut head = [0; 9];
        match self.source.read_exact(&mut head) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            result => result?,
        }
        let [op, length @ ..] = head;
        // No record starts with 0. Some file systems leave zeros where a write did not arrive.
        if op == 0 {
            return Ok(None);
        }
        let length = bounded(u64::from_le_bytes(length))?;
        self.place.end += head.len() as u64 + length;
        self.record.clear();
        let found = self.source.by_ref().take(length).read_to_end(&mut self.record)?;
        Ok((found as u64 == length).then_some(op))
    }
}

fn bounded(length: u64) -> io::Result<u64> {
    let problem =
        || format!("a record claims {length} bytes, and the limit is {} MiB", MAX_RECORD_BYTES >> 20);
    (length <= MAX_RECORD_BYTES).then_some(length).ok_or_else(|| invalid(problem()))
}

fn channel<T>(mut body: &[u8], recognise: fn(&[u8]) -> Option<T>) -> io::Result<Option<(u16, T)>> {
    let (id, _schema) = (body.try_get_u16_le()?, body.try_get_u16_le()?);
    Ok(recognise(get_counted(&mut body)?).map(|topic| (id, topic)))
}

fn unpack(mut body: &[u8], records: &mut Vec<u8>) -> io::Result<()> {
    get_bytes(&mut body, 8 + 8)?; // Its first and last time.
    let (size, checksum) = (bounded(body.try_get_u64_le()?)?, body.try_get_u32_le()?);
    if get_counted(&mut body)? != COMPRESSION {
        return Err(invalid("a chunk is not compressed with lz4"));
    }
    let length = body.try_get_u64_le()?;
    FrameDecoder::new(get_bytes(&mut body, length)?).take(size).read_to_end(records)?;
    (crc32fast::hash(records) == checksum).then_some(()).ok_or_else(|| invalid("a chunk fails its checksum"))
}
