//! The socket between a supervisor and its daemons, which have it as stdin.
//!
//! A daemon writes a byte once it serves. The supervisor shuts down its writing to have the mount
//! ended. A daemon of any later release may meet this supervisor, so this must stay as it is.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::oneshot;

pub struct ToSupervisor {
    socket: UnixStream,
    told_to_stop: oneshot::Receiver<()>,
}

/// Blocks until the socket has one of the `wanted` events, or is closed; returns whether it is.
fn wait_for(socket: &UnixStream, wanted: PollFlags) -> bool {
    let mut watched = [PollFd::new(socket, wanted)];
    while poll(&mut watched, None).is_err() {}
    watched[0].revents().contains(PollFlags::HUP)
}

impl ToSupervisor {
    /// From now on this process ends with its supervisor, so that killing that is a crash of both.
    pub fn on_stdin() -> io::Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (watched, (tell, told_to_stop)) = (socket.try_clone()?, oneshot::channel());
        std::thread::Builder::new().name("supervised".into()).spawn(move || {
            if !wait_for(&watched, PollFlags::RDHUP) {
                let _ = tell.send(());
                wait_for(&watched, PollFlags::empty());
            }
            std::process::exit(1);
        })?;
        Ok(ToSupervisor { socket, told_to_stop })
    }

    pub fn announce_ready(mut self) -> oneshot::Receiver<()> {
        let _ = self.socket.write_all(&[0]);
        self.told_to_stop
    }
}
