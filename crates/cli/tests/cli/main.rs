//! The companion, run as its users run it.

#[cfg(target_os = "linux")]
mod bundle;
#[cfg(target_os = "linux")]
mod capture;
#[cfg(target_os = "linux")]
mod compare;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
mod query;
#[cfg(target_os = "linux")]
mod sharing;
mod stored;
#[cfg(target_os = "linux")]
mod threads;
