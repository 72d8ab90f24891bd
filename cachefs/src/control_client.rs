//! Calling a node on this machine, through its mount's control file.

use std::fs::OpenOptions;
use std::io::{self, Read, Write};
use std::path::Path;

use memloop_proto::{Answer, Call};

use crate::{CONTROL_FILE, HIDDEN_DIR};

/// Blocks until the node has answered.
pub fn call(mountpoint: &Path, call: &Call) -> io::Result<Answer> {
    let path = mountpoint.join(HIDDEN_DIR).join(CONTROL_FILE);
    let mut control = OpenOptions::new().read(true).write(true).open(path)?;
    control.write_all(&serde_json::to_vec(call)?)?;
    let mut answer = Vec::with_capacity(1 << 16);
    control.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}
