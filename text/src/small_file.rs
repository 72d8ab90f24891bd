//! Files that are read or written whole. One that a person has named may be any file at all.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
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

/// Gives a file new content in one step, so that a crash leaves the old or the new. Only its owner
/// may read it. Nothing is synced.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_and(path, bytes, |_| Ok(()))
}

/// The same, and on the disk for certain once it returns.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_and(path, bytes, File::sync_all)?;
    path.parent().map_or(Ok(()), |directory| File::open(directory)?.sync_all())
}

fn replace_and(path: &Path, bytes: &[u8], sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
    let partial = path.with_extension("partial");
    let mut how = File::options();
    let mut file = how.write(true).create(true).truncate(true).mode(0o600).open(&partial)?;
    file.write_all(bytes)?;
    sync(&file)?;
    std::fs::rename(partial, path)
}
