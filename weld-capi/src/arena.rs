//! The arenas that hosts make for their C functions and encoders.

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::io::{self, Write};
use std::ptr::{self, NonNull};

use weld::ErrorKind;

/// What `malloc` gives.
const ALIGN: usize = 16;

pub struct WeldRuntimeContext {
    blocks: HashMap<*mut u8, Layout>,
    /// The bytes that may still be allocated.
    spare: usize,
    errno: u64,
    result: *mut u8,
}

impl WeldRuntimeContext {
    /// Trades the block at `old`, if there is one, for one of `size` bytes, which is not 0.
    fn resize(&mut self, old: *mut u8, size: i64) -> Option<*mut u8> {
        let layout = Layout::from_size_align(size.try_into().ok()?, ALIGN).ok()?;
        let old_layout = self.blocks.get(&old).copied();
        let spare = self.spare + old_layout.map_or(0, |layout| layout.size());
        let spare = spare.checked_sub(layout.size())?;
        // SAFETY: the size is valid and not 0, and an old block was allocated with its layout.
        let new = NonNull::new(unsafe {
            match old_layout {
                Some(old_layout) => alloc::realloc(old, old_layout, layout.size()),
                None => alloc::alloc(layout),
            }
        })?;
        self.blocks.remove(&old);
        self.blocks.insert(new.as_ptr(), layout);
        self.spare = spare;
        Some(new.as_ptr())
    }
}

impl Drop for WeldRuntimeContext {
    fn drop(&mut self) {
        // SAFETY: each block was allocated with its layout, and is still live.
        self.blocks.drain().for_each(|(block, layout)| unsafe { alloc::dealloc(block, layout) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_init(_workers: i32, limit: i64) -> Box<WeldRuntimeContext> {
    let spare = limit.try_into().unwrap_or(usize::MAX);
    Box::new(WeldRuntimeContext {
        blocks: HashMap::new(),
        spare,
        errno: 0,
        result: ptr::null_mut(),
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_release(_run: Option<Box<WeldRuntimeContext>>) {}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_malloc(run: &mut WeldRuntimeContext, size: i64) -> *mut u8 {
    weld_runst_realloc(run, ptr::null_mut(), size)
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_realloc(run: &mut WeldRuntimeContext, old: *mut u8, size: i64) -> *mut u8 {
    if size == 0 {
        weld_runst_free(run, old);
        return ptr::null_mut();
    }
    run.resize(old, size).unwrap_or_else(|| {
        run.errno = ErrorKind::OutOfMemory.code();
        ptr::null_mut()
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_free(run: &mut WeldRuntimeContext, block: *mut u8) {
    if let Some(layout) = run.blocks.remove(&block) {
        run.spare += layout.size();
        // SAFETY: the block was allocated with this layout, and was live until now.
        unsafe { alloc::dealloc(block, layout) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_get_errno(run: &WeldRuntimeContext) -> u64 {
    run.errno
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_set_errno(run: &mut WeldRuntimeContext, code: u64) {
    run.errno = code;
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_get_result(run: &WeldRuntimeContext) -> *mut u8 {
    run.result
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_set_result(run: &mut WeldRuntimeContext, result: *mut u8) {
    run.result = result;
}

#[unsafe(no_mangle)]
extern "C" fn weld_runst_assert(run: &mut WeldRuntimeContext, condition: u8) -> u8 {
    if condition == 0 {
        run.errno = ErrorKind::Assertion.code();
    }
    (condition != 0).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_runst_print(_run: *mut WeldRuntimeContext, text: *const c_char) {
    // SAFETY: the host passes a string.
    let line = [unsafe { CStr::from_ptr(text) }.to_bytes(), b"\n"].concat();
    // There is no way to report a closed stdout.
    let _ = io::stdout().write_all(&line);
}
