//! Arm Statistical Profiling Extension packets and records (Arm ARM DDI 0487, D18.2).
