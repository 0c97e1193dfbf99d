//! The command that is measured. It is forked early and held, so that events can be attached to it
//! before it runs.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use super::kernel::checked;

pub struct Child {
    pub pid: u32,
    /// Until it starts: the pipe that releases it, and the one that brings back the errno of `exec`.
    gate: Option<(PipeWriter, PipeReader)>,
    status: Option<ExitStatus>,
}

impl Child {
    pub fn hold(program: &OsString, arguments: &[OsString]) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments);
        let ((mut wait, release), (failure, mut report)) = (io::pipe()?, io::pipe()?);
        // SAFETY: the companion has one thread here, and the child never returns from this function.
        let pid = checked(unsafe { libc::fork() })?;
        if pid == 0 {
            drop(release);
            if wait.read_exact(&mut [0]).is_ok() {
                _ = report.write_all(
                    &command
                        .exec()
                        .raw_os_error()
                        .unwrap_or(libc::EINVAL)
                        .to_ne_bytes(),
                );
            }
            // SAFETY: unlike `exit`, this runs none of the parent's handlers.
            unsafe { libc::_exit(127) };
        }
        Ok(Self {
            pid: pid as u32,
            gate: Some((release, failure)),
            status: None,
        })
    }

    /// Lets the command run, and returns once it has replaced the forked process.
    pub fn start(&mut self) -> io::Result<()> {
        let Some((mut release, mut failure)) = self.gate.take() else {
            return Ok(());
        };
        release.write_all(&[1])?;
        let mut errno = [0; 4];
        match failure.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_) => Ok(()),
        }
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        if self.status.is_none()
            && unsafe { libc::waitpid(self.pid as i32, &mut status, libc::WNOHANG) } != 0
        {
            self.status = Some(ExitStatus::from_raw(status));
        }
        self.status
    }

    pub fn signal(&mut self, signal: i32) {
        if self.status().is_none() {
            // SAFETY: the process has not been reaped, so the id is still its own.
            unsafe { libc::kill(self.pid as i32, signal) };
        }
    }
}

impl Drop for Child {
    /// After an error, no command is left running unobserved.
    fn drop(&mut self) {
        self.signal(libc::SIGTERM);
    }
}
