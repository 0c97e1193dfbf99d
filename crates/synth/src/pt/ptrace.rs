//! Single-steps a program. It knows opcodes by itself, so that it shares no mistake with the decoder.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::personality::{self, Persona};
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::recording::{Kind, Mapping, Recording, Step};

const CYCLE_MARK: &[u8] = b"\x0f\x1f\x80PTPT";
const USER32_CS: u64 = 0x23;

/// The kind of an instruction, and its length if it is a conditional branch.
fn classify(bytes: &[u8], width: u8) -> (Kind, u64) {
    let is_prefix = |byte: &&u8| {
        matches!(
            byte,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3
        ) || width == 64 && **byte >> 4 == 4
    };
    let prefixes = bytes.iter().take_while(is_prefix).count();
    let (kind, length) = match bytes[prefixes..] {
        [0x70..=0x7f | 0xe0..=0xe3, ..] => (Kind::Conditional, 2),
        [0x0f, 0x80..=0x8f, ..] => (Kind::Conditional, 6),
        [0xe8, 0, 0, 0, 0, ..] => (Kind::Plain, 0),
        [0xe8, ..] => (Kind::Call, 0),
        [0xff, modrm, ..] if modrm >> 3 & 7 == 2 => (Kind::IndirectCall, 0),
        [0xff, modrm, ..] if modrm >> 3 & 7 == 4 => (Kind::IndirectJump, 0),
        [0xc2 | 0xc3, ..] => (Kind::Return, 0),
        [0x0f, 0x05, ..] | [0xcd, 0x80, ..] => (Kind::SystemCall, 0),
        _ => (Kind::Plain, 0),
    };
    (kind, (prefixes + length) as u64)
}

fn mappings(pid: Pid) -> io::Result<Vec<Mapping>> {
    let parse = |line: &str| {
        let fields: Vec<_> = line.splitn(6, ' ').collect();
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let ((start, end), path) = (fields.first()?.split_once('-')?, fields.get(5)?.trim());
        let mapping = Mapping {
            addresses: hex(start)?..hex(end)?,
            offset: hex(fields[2])?,
            path: path.to_owned(),
        };
        (fields[1].contains('x') && path.starts_with('/')).then_some(mapping)
    };
    Ok(std::fs::read_to_string(format!("/proc/{pid}/maps"))?
        .lines()
        .filter_map(parse)
        .collect())
}

/// Starts a program at fixed addresses, and lets it run to its `int3`.
fn start(program: &Path, arguments: &[&str]) -> io::Result<Pid> {
    let mut command = Command::new(program);
    // SAFETY: between fork and exec, the closure makes two system calls and touches no memory.
    #[allow(unsafe_code)]
    unsafe {
        command.args(arguments).env_clear().pre_exec(|| {
            // A container may forbid this; the addresses then differ from run to run.
            _ = personality::set(Persona::ADDR_NO_RANDOMIZE);
            Ok(ptrace::traceme()?)
        });
    }
    let pid = Pid::from_raw(command.spawn()?.id() as i32);
    waitpid(pid, None)?;
    ptrace::setoptions(pid, ptrace::Options::PTRACE_O_EXITKILL)?;
    ptrace::cont(pid, None)?;
    match waitpid(pid, None)? {
        WaitStatus::Stopped(_, Signal::SIGTRAP) => Ok(pid),
        status => Err(io::Error::other(format!(
            "{} did not reach its int3: {status:?}",
            program.display()
        ))),
    }
}

/// Runs a program, one instruction at a time from its `int3` on.
pub fn record(program: &Path, arguments: &[&str]) -> io::Result<Recording> {
    let pid = start(program, arguments)?;
    let memory = File::open(format!("/proc/{pid}/mem"))?;
    let read = |address: u64| {
        let mut bytes = [0; 16];
        memory.read_at(&mut bytes, address).map(|_| bytes)
    };
    let width = if ptrace::getregs(pid)?.cs == USER32_CS {
        32
    } else {
        64
    };
    let (mut steps, mut marks, mut code) = (Vec::<Step>::new(), Vec::new(), HashMap::new());
    // Where the return addresses lie, and how many older ones have been used.
    let (mut slots, mut returned, mut signal) = (Vec::new(), 0, None);
    let mappings = mappings(pid)?;
    loop {
        let registers = ptrace::getregs(pid)?;
        let (address, before) = (registers.rip, slots.len());
        slots.truncate(slots.partition_point(|&slot| slot >= registers.rsp));
        match steps.last_mut() {
            Some(
                call @ Step {
                    kind: Kind::Call | Kind::IndirectCall,
                    ..
                },
            ) => {
                call.after =
                    u128::from_le_bytes(read(registers.rsp)?) as u64 & u64::MAX >> (64 - width);
                slots.push(registers.rsp);
            }
            Some(Step {
                kind: Kind::Return, ..
            }) if before == 0 => returned += 1,
            // A handler returns like a function.
            _ if signal.is_some() => slots.push(registers.rsp),
            _ => {}
        }
        let bytes = match code.get(&address) {
            Some(&bytes) => bytes,
            None => *code.entry(address).or_insert(read(address)?),
        };
        let (kind, length) = classify(&bytes, width);
        if bytes.starts_with(CYCLE_MARK) {
            marks.push(steps.len());
        }
        // Each round of a repeated string instruction traps.
        if steps.last().is_none_or(|last| last.address != address) {
            steps.push(Step {
                address,
                kind,
                after: address + length,
                depth: slots.len() as i32 - returned,
            });
        }
        signal = None;
        loop {
            ptrace::step(pid, signal)?;
            match waitpid(pid, None)? {
                WaitStatus::Stopped(_, Signal::SIGTRAP) => break,
                // The instruction did not run; the handler's first is next.
                WaitStatus::Stopped(_, other @ Signal::SIGUSR1) => {
                    (_, signal) = (steps.pop(), Some(other))
                }
                WaitStatus::Exited(_, 0) => {
                    let cycle = marks
                        .first()
                        .zip(marks.last())
                        .map_or(0..0, |(&first, &last)| first..last);
                    return Ok(Recording {
                        steps,
                        cycle,
                        mappings,
                        width,
                    });
                }
                status => {
                    return Err(io::Error::other(format!(
                        "{}: {status:?}",
                        program.display()
                    )));
                }
            }
        }
    }
}
