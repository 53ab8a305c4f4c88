//! pcap and pcapng files, gzipped or not.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::blocks::block_common::{ENHANCED_PACKET_BLOCK, PACKET_BLOCK, SIMPLE_PACKET_BLOCK};
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use pcap_file::pcapng::{Block, PcapNgReader, PcapNgWriter};

use super::{Frame, Link};

/// Four times libpcap's largest frame.
const LARGEST_RECORD: usize = 1 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";

/// A capture that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.escape_debug())]
pub struct CaptureError {
    file: String,
    problem: String,
}

/// How a capture ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// After a whole packet.
    Whole,
    /// Within a packet, as when it is still being written or its writer was killed.
    CutShort,
}

enum Reader {
    Pcap(PcapReader<Box<dyn Read>>),
    PcapNg(PcapNgReader<Box<dyn Read>>),
}

/// An open capture. Its format is told from its content, not its name.
pub struct Capture {
    file: String,
    reader: Reader,
}

impl Capture {
    /// Open a file.
    pub fn open(path: &Path) -> Result<Self, CaptureError> {
        let file = path.display().to_string();
        match File::open(path) {
            Ok(source) => Self::new(&file, source),
            Err(error) => Err(CaptureError { file, problem: format!("cannot be opened: {error}") }),
        }
    }

    /// Read from `source`, which messages call `file`.
    pub fn new(file: &str, source: impl Read + 'static) -> Result<Self, CaptureError> {
        let reader = Reader::new(source).map_err(|error| {
            let problem = match io_cause(&*error) {
                Some(cause) if cause.kind() != ErrorKind::UnexpectedEof => format!("cannot be read: {cause}"),
                _ => "is not a pcap or pcapng capture; make one with `tcpdump -w`, or convert it with `editcap`"
                    .into(),
            };
            CaptureError { file: file.into(), problem }
        })?;
        Ok(Self { file: file.into(), reader })
    }

    /// Hand over each frame. A capture with no frame of a known link type is refused, since it would
    /// pass for a quiet network.
    pub fn read(self, mut each: impl FnMut(Frame)) -> Result<Ending, CaptureError> {
        let (mut frames, mut known, mut link) = (0_u64, false, None);
        let mut each = |frame: Frame| {
            frames += 1;
            known |= frame.link.is_known();
            link = Some(frame.link);
            each(frame);
        };
        let outcome = match self.reader {
            Reader::Pcap(reader) => read_pcap(reader, &mut each),
            Reader::PcapNg(reader) => read_pcapng(reader, &mut each),
        };
        let problem = match (outcome, link) {
            (_, Some(Link(number))) if !known => format!(
                "has link type {number} ({:?}); capture on an Ethernet interface, or with `tcpdump -i any`",
                DataLink::from(u32::from(number))
            ),
            (Ok(ending), _) => return Ok(ending),
            (Err(error), _) => format!(
                "is damaged after packet {frames}: {}; `editcap -r` can copy the packets up to there",
                io_cause(&*error).map_or_else(|| error.to_string(), ToString::to_string)
            ),
        };
        Err(CaptureError { file: self.file, problem })
    }
}

type Fallible<T> = Result<T, Box<dyn Error>>;

impl Reader {
    fn new(source: impl Read + 'static) -> Fallible<Self> {
        let mut source = BufReader::new(source);
        let mut plain: Box<dyn BufRead> = if source.fill_buf()?.starts_with(GZIP_MAGIC) {
            Box::new(BufReader::new(MultiGzDecoder::new(source)))
        } else {
            Box::new(source)
        };
        Ok(if plain.fill_buf()?.starts_with(PCAPNG_MAGIC) {
            Self::PcapNg(PcapNgReader::with_capacity(plain as Box<dyn Read>, LARGEST_RECORD)?)
        } else {
            Self::Pcap(PcapReader::with_capacity(plain as Box<dyn Read>, LARGEST_RECORD)?)
        })
    }
}

/// Records are read raw, because real files break the rules on lengths that the library checks.
fn read_pcap(mut reader: PcapReader<Box<dyn Read>>, each: &mut impl FnMut(Frame)) -> Fallible<Ending> {
    let header = reader.header();
    let tick_ns = if header.ts_resolution == PcapTsResolution::MicroSecond { 1000 } else { 1 };
    while let Some(record) = reader.next_raw_packet() {
        let record = match record {
            Ok(record) => record,
            Err(error) => return cut_short(error.into(), reader.into_inner()),
        };
        let time = Duration::from_secs(record.ts_sec.into())
            + Duration::from_nanos(u64::from(record.ts_frac) * tick_ns);
        each(Frame { time, link: link(header.datalink), bytes: &record.data });
    }
    Ok(Ending::Whole)
}

fn read_pcapng(mut reader: PcapNgReader<Box<dyn Read>>, each: &mut impl FnMut(Frame)) -> Fallible<Ending> {
    let mut time = Duration::ZERO;
    while let Some(block) = reader.next_raw_block() {
        let (block, state) = match block {
            Ok(block) => block,
            Err(error) => return cut_short(error.into(), reader.into_inner()),
        };
        if !matches!(block.type_, ENHANCED_PACKET_BLOCK | PACKET_BLOCK | SIMPLE_PACKET_BLOCK) {
            continue;
        }
        let (interface, bytes);
        (interface, time, bytes) = match block.try_into_block(state)? {
            Block::EnhancedPacket(packet) => (packet.interface_id as usize, packet.timestamp, packet.data),
            Block::Packet(packet) => (packet.interface_id.into(), packet.timestamp, packet.data),
            Block::SimplePacket(packet) => (0, time, packet.data),
            _ => continue,
        };
        let interface = state.interfaces().get(interface).ok_or("a packet names an unknown interface")?;
        each(Frame { time, link: link(interface.linktype), bytes: &bytes });
    }
    Ok(Ending::Whole)
}

/// The upper half of pcap's field describes the checksum at the end of each frame.
fn link(field: DataLink) -> Link {
    Link(u32::from(field) as u16)
}

/// The library reports a record too long for its buffer as an early end, so see whether the file did end.
fn cut_short(error: Box<dyn Error>, mut rest: impl Read) -> Fallible<Ending> {
    match io_cause(&*error).map(io::Error::kind) {
        Some(ErrorKind::UnexpectedEof) if rest.read_exact(&mut [0]).is_err() => Ok(Ending::CutShort),
        Some(ErrorKind::UnexpectedEof) => Err("a record claims more than 1 MiB".into()),
        _ => Err(error),
    }
}

fn io_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a io::Error> {
    std::iter::successors(Some(error), |&error| error.source()).find_map(|error| error.downcast_ref())
}

/// Write frames as pcapng, with times to the microsecond.
pub fn write_capture<B: AsRef<[u8]>>(
    to: impl Write,
    frames: impl IntoIterator<Item = (Duration, Link, B)>,
) -> io::Result<()> {
    let mut writer = PcapNgWriter::new(to).map_err(io::Error::other)?;
    for (timestamp, link, bytes) in frames {
        let (linktype, bytes) = (DataLink::from(u32::from(link.0)), bytes.as_ref());
        let known = writer.interfaces().iter().position(|interface| interface.linktype == linktype);
        let interface_id = known.unwrap_or(writer.interfaces().len()) as u32;
        if known.is_none() {
            writer
                .write_pcapng_block(InterfaceDescriptionBlock::new(linktype, 0))
                .map_err(io::Error::other)?;
        }
        let (original_len, data) = (bytes.len() as u32, bytes.into());
        let block = EnhancedPacketBlock { interface_id, timestamp, original_len, data, options: Vec::new() };
        writer.write_pcapng_block(block).map_err(io::Error::other)?;
    }
    writer.get_mut().flush()
}
