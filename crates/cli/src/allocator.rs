//! The process's allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const PAGE_BYTES: usize = 4096;
/// A larger block may be for a size that a damaged file only claims, and never be used.
const MOST_TOUCHED_BYTES: usize = 256 << 20;

struct Allocator;

// SAFETY: every block comes from mimalloc, and goes back to it, as the caller described it.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(layout) }
    }

    /// Really writes each page. One that is read first faults twice, and the second fault
    /// interrupts every other core.
    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let block = unsafe { MiMalloc.alloc_zeroed(layout) };
        if !block.is_null() && layout.size() <= MOST_TOUCHED_BYTES {
            for offset in (0..layout.size()).step_by(PAGE_BYTES) {
                // SAFETY: the byte is within the block, and stays zero.
                unsafe { block.add(offset).write_volatile(0) }
            }
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// The allocator keeps freed memory for a second, which is fast but can take half of a small limit.
pub fn fit_allocator_to(memory_limit: u64) {
    const MI_OPTION_PURGE_DELAY: libc::c_int = 15;
    unsafe extern "C" {
        fn mi_option_set(option: libc::c_int, value: libc::c_long);
    }
    let milliseconds = match memory_limit >> 20 {
        ..512 => 0,
        512..1024 => 20,
        _ => return,
    };
    // SAFETY: mimalloc checks the option's number and keeps it stable.
    unsafe { mi_option_set(MI_OPTION_PURGE_DELAY, milliseconds) }
}
