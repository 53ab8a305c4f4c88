//! Many frames in one system call, behind fences that another process can close.
#![allow(unsafe_code, reason = "no library sends from headers that lie in shared memory")]

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The most frames that one call sends, and receives. A call to receive prepares room for that many, whether or not they come.
pub const MAX_BATCH: usize = 64;
pub(super) const MAX_RECEIVED: usize = 16;

/// What one frame must pass to be sent, and a record of whether it has been.
///
/// A check before a system call cannot keep a frame back, since the sender may be stopped between the two. So this is
/// Linux's own `struct mmsghdr`, which `sendmmsg` reads just before it sends the frame, and marks just after. If it lies
/// in shared memory, another process can close it, and can read the mark even once the sender has been killed.
///
/// One whose bytes are all zero is closed.
#[derive(Debug)]
#[repr(C)]
pub struct Fence {
    header: Header,
    sent_bytes: AtomicU32,
}

/// `struct msghdr`, with no address and no control data.
#[derive(Debug, Default)]
#[repr(C)]
struct Header {
    name: usize,
    name_length: u32,
    buffers: AtomicUsize,
    buffer_count: AtomicUsize,
    control: usize,
    control_length: usize,
    flags: u32,
}

const _: () = assert!(size_of::<Fence>() == size_of::<libc::mmsghdr>());

impl Default for Fence {
    /// One that is open.
    fn default() -> Self {
        Self { header: Header { buffer_count: 1.into(), ..Header::default() }, sent_bytes: 0.into() }
    }
}

impl Fence {
    /// Let a new frame pass.
    pub fn open(&self) {
        self.sent_bytes.store(0, SeqCst);
        self.header.buffer_count.store(1, SeqCst);
    }

    /// Keep its frame back, unless Linux has begun to send that.
    pub fn close(&self) {
        self.header.buffer_count.store(0, SeqCst);
    }

    /// Whether a frame has passed since it was opened. So has then each frame before it in its batch.
    pub fn was_passed(&self) -> bool {
        self.sent_bytes() > 0
    }

    pub(super) fn is_closed(&self) -> bool {
        self.header.buffer_count.load(SeqCst) == 0
    }

    pub(super) fn sent_bytes(&self) -> usize {
        self.sent_bytes.load(SeqCst) as usize
    }
}

/// Sends each of `messages` behind its fence, until one fails, and says how many did not. Behind a closed fence a
/// message is empty, which a CAN socket refuses and a TCP socket takes without effect.
pub(super) fn send(socket: BorrowedFd, messages: &[IoSlice], fences: &[Fence]) -> io::Result<usize> {
    let count = messages.len().min(fences.len());
    for (fence, message) in fences.iter().zip(messages) {
        fence.header.buffers.store(ptr::from_ref(message).expose_provenance(), SeqCst);
    }
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: a `Fence` has the layout of an `mmsghdr`, and an `IoSlice` that of an `iovec`. Each of the first `count`
    // fences points at one message, which outlives the call. Linux writes `sent_bytes` alone, which is atomic.
    // The call is made directly, since musl's wrapper would send copies of the headers.
    let sent =
        unsafe { libc::syscall(libc::SYS_sendmmsg, socket.as_raw_fd(), fences.as_ptr(), count, flags) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// One frame as a CAN socket delivers it.
#[derive(Clone, Copy)]
pub(super) struct Received {
    /// A classic frame fills the start of it.
    pub frame: libc::canfd_frame,
    pub is_fd: bool,
    /// It was sent on this very socket, and is now on the wire.
    pub is_echo: bool,
}

/// Hands to `take` the frames that wait in a CAN `socket`, up to [`MAX_RECEIVED`], and says how many they were.
pub(super) fn receive(socket: BorrowedFd, take: impl FnMut(Received)) -> io::Result<usize> {
    // SAFETY: these C structures hold only numbers and pointers, for which zero is a value.
    let (mut frames, mut headers): ([libc::canfd_frame; MAX_RECEIVED], [libc::mmsghdr; MAX_RECEIVED]) =
        unsafe { std::mem::zeroed() };
    let mut buffers = frames
        .each_mut()
        .map(|frame| libc::iovec { iov_base: ptr::from_mut(frame).cast(), iov_len: libc::CANFD_MTU });
    for (header, buffer) in headers.iter_mut().zip(&mut buffers) {
        (header.msg_hdr.msg_iov, header.msg_hdr.msg_iovlen) = (buffer, 1);
    }
    // SAFETY: each header points at one buffer, and each buffer at one whole frame. All outlive the call.
    let count = unsafe {
        libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), MAX_RECEIVED as _, 0, ptr::null_mut())
    };
    let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
    let received = |(&frame, header): (_, &libc::mmsghdr)| Received {
        frame,
        is_fd: header.msg_len as usize == libc::CANFD_MTU,
        is_echo: header.msg_hdr.msg_flags & libc::MSG_CONFIRM != 0,
    };
    frames.iter().zip(&headers).take(count).map(received).for_each(take);
    Ok(count)
}
