//! Runs this command again, with its arguments, from the directory in which it was first given.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

pub struct Launcher {
    /// As it was typed.
    name: OsString,
    directory: Option<PathBuf>,
}

impl Launcher {
    pub fn of_this_process() -> io::Result<Self> {
        let name = std::env::args_os().next().ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Launcher { name, directory: std::env::current_dir().ok() })
    }

    /// The program that is running.
    pub fn running(&self) -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(&self.name).args(std::env::args_os().skip(1));
        Ok(command)
    }

    /// The one that has its name now, which an upgrade may have replaced or linked elsewhere.
    pub fn installed(&self) -> Command {
        let is_path = self.name.as_encoded_bytes().contains(&b'/');
        let from = self.directory.as_ref().filter(|_| is_path);
        let program = from.map_or(self.name.clone().into(), |directory| directory.join(&self.name));
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1));
        if let Some(directory) = self.directory.as_ref().filter(|directory| directory.is_dir()) {
            command.current_dir(directory);
        }
        command
    }
}
