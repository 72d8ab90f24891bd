//! The socket between a daemon and its successor. Every call blocks.

use std::io::{self, BufRead, BufReader, BufWriter, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::Legacy;
use crate::{Kind, MOST_DISKS, Result};

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MOST_DISKS + 4));
const BUFFER_BYTES: usize = 1 << 20;
const LONGEST_COMPLAINT: u64 = 1 << 16;
/// A thread of the old daemon that hangs on a disk keeps its socket open.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub struct ToSuccessor(pub UnixStream);

impl ToSuccessor {
    /// Waits for the successor to finish its step.
    pub fn hear(&self, patience: Duration) -> Result<()> {
        let mut said = Vec::new();
        self.0.set_read_timeout(Some(patience))?;
        let heard = BufReader::new((&self.0).take(LONGEST_COMPLAINT)).read_until(0, &mut said);
        let complaint = String::from_utf8_lossy(&said);
        match (heard, complaint.trim().trim_start_matches("memloop: ")) {
            _ if said.last() == Some(&0) => Ok(()),
            (Err(error), _) if error.kind() == io::ErrorKind::WouldBlock => Err(Kind::TimedOut
                .because(format_args!("the new daemon was not ready in {patience:?}"))),
            (_, "") => Err(Kind::Store.because("the new daemon ended without a word")),
            (_, complaint) => Err(Kind::Store.because(complaint)),
        }
    }

    /// After `Ok` the mount is the successor's, and this process must end at once.
    pub fn hand_over(
        &self,
        legacy: &Legacy,
        descriptors: &[BorrowedFd],
        patience: Duration,
    ) -> Result<()> {
        self.0.set_write_timeout(Some(patience))?;
        let sent = self.send(legacy, descriptors);
        self.hear(if sent.is_ok() { patience } else { EXIT_TIME })?;
        sent?;
        Ok((&self.0).write_all(&[0])?)
    }

    fn send(&self, legacy: &Legacy, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptors));
        sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &self.0);
        serde_json::to_writer(&mut out, legacy)?;
        out.write_all(b"\n")?;
        out.flush()
    }
}

pub struct ToPredecessor(UnixStream);

impl ToPredecessor {
    pub fn on_stderr() -> io::Result<Self> {
        Ok(ToPredecessor(io::stderr().as_fd().try_clone_to_owned()?.into()))
    }

    /// Says that this process is ready, and so pauses the mount.
    pub fn receive(&self) -> Result<(Legacy, impl Iterator<Item = OwnedFd> + use<>)> {
        (&self.0).write_all(&[0])?;
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let descriptors = control.drain().flat_map(|message| match message {
            RecvAncillaryMessage::ScmRights(all) => all.collect(),
            _ => Vec::new(),
        });
        let (descriptors, mut text) = (Vec::from_iter(descriptors), Vec::new());
        BufReader::with_capacity(BUFFER_BYTES, &self.0).read_until(b'\n', &mut text)?;
        let unreadable = |error| {
            Kind::Invalid.because(format_args!("cannot read the old daemon's state: {error}"))
        };
        Ok((serde_json::from_slice(&text).map_err(unreadable)?, descriptors.into_iter()))
    }

    /// After `Ok` the mount is this process's alone.
    pub fn take_over(mut self) -> Result<()> {
        self.0.write_all(&[0])?;
        self.0.read_exact(&mut [0])?;
        let _ = self.0.set_read_timeout(Some(EXIT_TIME)).and_then(|()| self.0.read(&mut [0]));
        Ok(())
    }
}
