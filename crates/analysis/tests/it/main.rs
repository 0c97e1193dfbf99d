//! Files in and answers out, through [`analysis::Session`].

mod containers;
mod damage;
mod filters;
mod spe;
mod support;
mod timeline;
