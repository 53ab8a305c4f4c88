//! Writes an indexed MCAP file from front to back, so that whatever was written can be read.

use std::io::{self, Write};

use bytes::BufMut;
use lz4_flex::frame::FrameEncoder;

use super::{COMPRESSION, MAGIC, op, put_counted};

/// A chunk is written once it holds this much: about half a second of a seven-axis arm at 250 Hz.
const CHUNK_BYTES: usize = 256 << 10;

/// A topic, and how its messages are encoded.
pub(crate) struct Channel {
    pub topic: &'static str,
    pub encoding: &'static str,
    pub schema_name: &'static str,
    pub schema_encoding: &'static str,
    pub schema: &'static str,
}

/// The earliest and the latest of some messages' times.
#[derive(Clone, Copy, Default)]
struct Span(Option<(u64, u64)>);

impl Span {
    fn include(&mut self, time: u64) {
        self.0 = Some(self.0.map_or((time, time), |(start, end)| (start.min(time), end.max(time))));
    }

    fn put(self, out: &mut Vec<u8>) {
        let (start, end) = self.0.unwrap_or_default();
        out.put_u64_le(start);
        out.put_u64_le(end);
    }
}

#[derive(Clone, Default)]
struct Tally {
    messages: u64,
    /// The time and the offset of each message in the open chunk.
    index: Vec<u8>,
}

pub(crate) struct Writer<W> {
    out: W,
    written: u64,
    /// One for each channel.
    tallies: Vec<Tally>,
    span: Span,
    chunk: Vec<u8>,
    chunk_span: Span,
    chunks: u32,
    /// The schemas, the channels and the index of each chunk, for the end of the file.
    summary: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, library: &str, channels: &[Channel]) -> io::Result<Self> {
        let mut start = MAGIC.to_vec();
        record(&mut start, op::HEADER, |out| {
            put_counted(out, b""); // No profile.
            put_counted(out, library.as_bytes());
        });
        let summary = declare(channels);
        start.put_slice(&summary);
        let mut writer = Self {
            out,
            written: 0,
            tallies: vec![Tally::default(); channels.len()],
            span: Span::default(),
            chunk: Vec::new(),
            chunk_span: Span::default(),
            chunks: 0,
            summary,
        };
        writer.write(&start)?;
        Ok(writer)
    }

    /// Add a message to the channel at this index, with its time in ns.
    pub fn message(&mut self, channel: usize, time: u64, data: &[u8]) -> io::Result<()> {
        let tally = &mut self.tallies[channel];
        tally.messages += 1;
        tally.index.put_u64_le(time);
        tally.index.put_u64_le(self.chunk.len() as u64);
        self.span.include(time);
        self.chunk_span.include(time);
        record(&mut self.chunk, op::MESSAGE, |out| {
            out.put_u16_le(id(channel));
            out.put_u32_le(tally.messages as u32);
            out.put_u64_le(time); // Logged,
            out.put_u64_le(time); // and published.
            out.put_slice(data);
        });
        if self.chunk.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Write the open chunk, and its indexes.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        let mut encoder = FrameEncoder::new(Vec::new());
        encoder.write_all(&self.chunk)?;
        let (packed, span) = (encoder.finish()?, std::mem::take(&mut self.chunk_span));
        let mut bytes = Vec::new();
        record(&mut bytes, op::CHUNK, |out| {
            span.put(out);
            out.put_u64_le(self.chunk.len() as u64);
            out.put_u32_le(crc32fast::hash(&self.chunk));
            put_counted(out, COMPRESSION);
            out.put_u64_le(packed.len() as u64);
            out.put_slice(&packed);
        });

        let (chunk_length, mut offsets) = (bytes.len() as u64, Vec::new());
        for (channel, tally) in self.tallies.iter_mut().enumerate().filter(|(_, it)| !it.index.is_empty()) {
            offsets.put_u16_le(id(channel));
            offsets.put_u64_le(self.written + bytes.len() as u64);
            record(&mut bytes, op::MESSAGE_INDEX, |out| {
                out.put_u16_le(id(channel));
                put_counted(out, &tally.index);
            });
            tally.index.clear();
        }
        record(&mut self.summary, op::CHUNK_INDEX, |out| {
            span.put(out);
            out.put_u64_le(self.written);
            out.put_u64_le(chunk_length);
            put_counted(out, &offsets);
            out.put_u64_le(bytes.len() as u64 - chunk_length);
            put_counted(out, COMPRESSION);
            out.put_u64_le(packed.len() as u64);
            out.put_u64_le(self.chunk.len() as u64);
        });
        self.chunk.clear();
        self.chunks += 1;
        self.write(&bytes)
    }

    /// Write the summary and the footer.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        let mut end = Vec::new();
        record(&mut end, op::DATA_END, |out| out.put_u32_le(0)); // The chunks have the checksums.
        let summary_start = self.written + end.len() as u64;
        end.put_slice(&self.summary);
        record(&mut end, op::STATISTICS, |out| self.put_statistics(out));
        record(&mut end, op::FOOTER, |out| {
            out.put_u64_le(summary_start);
            out.put_u64_le(0); // No summary offsets,
            out.put_u32_le(0); // and no checksum.
        });
        end.put_slice(MAGIC);
        self.write(&end)?;
        Ok(self.out)
    }

    /// The bytes that have been written.
    pub fn size(&self) -> u64 {
        self.written
    }

    pub fn get_ref(&self) -> &W {
        &self.out
    }

    fn put_statistics(&self, out: &mut Vec<u8>) {
        out.put_u64_le(self.tallies.iter().map(|tally| tally.messages).sum());
        out.put_u16_le(self.tallies.len() as u16); // Schemas,
        out.put_u32_le(self.tallies.len() as u32); // channels,
        out.put_u64_le(0); // attachments and metadata.
        out.put_u32_le(self.chunks);
        self.span.put(out);
        let mut counts = Vec::new();
        for (channel, tally) in self.tallies.iter().enumerate() {
            counts.put_u16_le(id(channel));
            counts.put_u64_le(tally.messages);
        }
        put_counted(out, &counts);
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

/// A channel and its schema share an id, and a schema's may not be 0.
fn id(channel: usize) -> u16 {
    channel as u16 + 1
}

/// The records of all schemas, then of all channels.
fn declare(channels: &[Channel]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, Channel { schema_name, schema_encoding, schema, .. }) in channels.iter().enumerate() {
        record(&mut bytes, op::SCHEMA, |out| {
            out.put_u16_le(id(index));
            [schema_name, schema_encoding, schema].iter().for_each(|text| put_counted(out, text.as_bytes()));
        });
    }
    for (index, Channel { topic, encoding, .. }) in channels.iter().enumerate() {
        record(&mut bytes, op::CHANNEL, |out| {
            out.put_u16_le(id(index));
            out.put_u16_le(id(index));
            put_counted(out, topic.as_bytes());
            put_counted(out, encoding.as_bytes());
            put_counted(out, b""); // No metadata.
        });
    }
    bytes
}

/// Append a record whose body `fill` appends.
fn record(out: &mut Vec<u8>, op: u8, fill: impl FnOnce(&mut Vec<u8>)) {
    out.put_u8(op);
    out.put_u64_le(0);
    let body = out.len();
    fill(out);
    let length = (out.len() - body) as u64;
    out[body - 8..body].copy_from_slice(&length.to_le_bytes());
}
