//! Arguments whose vectors are read-only and touch a page that cannot be read, so that any access
//! beyond them ends the process.

use std::ptr;

use weld::{Context, Error, Module, Type, Value};
use weld_runtime::{Heap, Settings, read_value};

const PAGE: usize = 4 << 10;
/// Each takes up to three of the mappings that the system allows a process. The rest stay in the heap.
const MOST_GUARDED: usize = 200;

#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    End,
}

/// A program with its arguments.
pub struct Call<'a> {
    module: &'a Module,
    arguments: *const u8,
    edge: Edge,
    mappings: Vec<Mapping>,
    _heap: Heap,
}

impl<'a> Call<'a> {
    pub fn new(module: &'a Module, args: &[Value], edge: Edge) -> Call<'a> {
        assert!(!module.result_type().holds_builder());
        let ty = Type::structure(module.params().iter().map(|param| param.ty));
        let mut heap = Heap::new(Settings::default());
        let arguments = heap.store(ty, &Value::Struct(args.to_vec())).expect("there is memory");
        let mut call = Call { module, arguments, edge, mappings: Vec::new(), _heap: heap };
        // SAFETY: the heap holds a value of this type there, and nothing else uses it.
        unsafe { call.guard(ty, arguments.cast_mut()) };
        call
    }

    /// Gives a way to read the result, which stays in the context.
    pub fn run<'b>(&'b self, context: &'b Context) -> Result<impl Fn() -> Value + 'b, Error> {
        // SAFETY: the arguments have the parameters' types, and live as long as the result is read.
        let result = unsafe { self.module.run_raw(context, self.arguments)? };
        // SAFETY: the context is borrowed, so it still holds the result.
        Ok(move || unsafe { read_value(self.module.result_type(), result) })
    }

    /// Moves the vectors of the value at `at`, which must be writable, next to guard pages.
    unsafe fn guard(&mut self, ty: Type, at: *mut u8) {
        for leaf in ty.leaves() {
            let Some(element) = leaf.ty.element() else { continue };
            if self.mappings.len() >= MOST_GUARDED {
                return;
            }
            // SAFETY: a vector is the address of its elements, and their number.
            unsafe {
                let vector = at.add(leaf.offset).cast::<[usize; 2]>();
                let [data, len] = vector.read();
                let data: *mut u8 = ptr::with_exposed_provenance_mut(data);
                if !element.is_flat() {
                    (0..len)
                        .rev()
                        .for_each(|row| self.guard(element, data.add(row * element.size())));
                }
                let (mapping, copy) = Mapping::of(data, len * element.size(), self.edge);
                vector.write([copy.expose_provenance(), len]);
                self.mappings.push(mapping);
            }
        }
    }
}

struct Mapping {
    start: *mut libc::c_void,
    size: usize,
}

impl Mapping {
    /// Copies the `size` bytes at `data` between two guard pages, and gives the copy's address.
    unsafe fn of(data: *const u8, size: usize, edge: Edge) -> (Mapping, *const u8) {
        let inner = size.next_multiple_of(PAGE);
        let (whole, kind) = (inner + 2 * PAGE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the pages are new, and the copy lies within those between the first and the last.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), whole, libc::PROT_NONE, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            let pages = start.add(PAGE);
            let copy = match edge {
                Edge::Start => pages.cast::<u8>(),
                Edge::End => pages.cast::<u8>().add(inner - size),
            };
            assert_eq!(libc::mprotect(pages, inner, libc::PROT_WRITE), 0);
            data.copy_to(copy, size);
            assert_eq!(libc::mprotect(pages, inner, libc::PROT_READ), 0);
            (Mapping { start, size: whole }, copy)
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and the call that pointed to them is gone.
        unsafe { libc::munmap(self.start, self.size) };
    }
}
