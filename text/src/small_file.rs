//! Reading a file that a person has named, and that may be any file at all.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The whole file, unless it has more than `most_mib` mebibytes. No more than that is read.
pub fn read(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((most_mib << 20) + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > most_mib << 20 {
        true => Err(io::Error::other(format!("it is larger than the limit of {most_mib} MiB"))),
        false => Ok(bytes),
    }
}
