//! The memory that holds a node's values for a batch of rows.

use bytemuck::Zeroable;

use super::{BATCH, Lanes};

/// Room for `LANES` values, aligned for the widest vectors. Narrow values fill only its first half.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Register<const LANES: usize = BATCH>(pub [i64; LANES]);

impl<const LANES: usize> Register<LANES> {
    /// Reads the first `count` lanes, as narrow or as wide ones.
    #[inline(always)]
    pub fn lanes(&self, narrow: bool, count: usize) -> Lanes<'_> {
        if narrow {
            Lanes::Narrow(&bytemuck::cast_slice(&self.0)[..count])
        } else {
            Lanes::Wide(&self.0[..count])
        }
    }
}

/// Evaluates `$body` with `$out` bound to the first `$count` lanes of a register, for writing. They
/// are `u32` if `$narrow` is true, and else `i64`.
macro_rules! with_lanes_mut {
    ($register:expr, $narrow:expr, $count:expr, |$out:ident| $body:expr) => {
        if $narrow {
            let $out = &mut bytemuck::cast_slice_mut::<i64, u32>(&mut $register.0)[..$count];
            $body
        } else {
            let $out = &mut $register.0[..$count];
            $body
        }
    };
}
pub(super) use with_lanes_mut;
