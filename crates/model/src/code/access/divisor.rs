//! Common divisors of addresses.

/// The greatest common divisor. That of 0 and another number is the other.
#[inline]
pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    // Nearly all are powers of two, and need no division.
    if a.is_power_of_two() {
        return 1 << (a | b).trailing_zeros();
    }
    while a != 0 {
        (a, b) = (b % a, a);
    }
    b
}
