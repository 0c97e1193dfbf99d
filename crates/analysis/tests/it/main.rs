//! Files in and answers out, through [`analysis::Session`].

mod containers;
mod damage;
mod filters;
mod spe;
mod support;
mod timeline;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod trace;
