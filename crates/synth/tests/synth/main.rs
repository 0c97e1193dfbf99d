//! Installed tools read the synthetic captures and agree with their ground truth.

mod spe;
