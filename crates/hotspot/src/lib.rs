//! Classes, objects, roots and stacks from a JVM's memory.
//!
//! [`Vm::open`] reads the layout tables, [`Heap::read`] the spaces and classes, and
//! [`Survey::take`] the threads, the roots and which objects they reach. Nothing read from the JVM
//! is trusted: what makes no sense is counted and left out.

mod classes;
mod collector;
mod cursor;
mod density;
mod heap;
mod memory;
mod object;
mod roots;
mod stack;
mod survey;
mod threads;
mod trace;
mod vm;

pub use classes::{Class, ClassIndex, Field, Shape};
pub use cursor::{Bytes, Cursor, Mirror};
pub use heap::{Heap, ObjectLayout};
pub use memory::{Registers, Target};
pub use object::Object;
pub use roots::{Root, RootKind};
pub use stack::{JavaFrame, Line, Local, LocalKind, Method};
pub use survey::Survey;
pub use tenure_vmstructs::{Address, Error, Memory, Processor, Result};
pub use threads::{LockOwners, Thread, Threads, Wait};
pub use trace::{BlockIndex, Marks};
pub use vm::Vm;

/// Told the phase, the work done and the work in all.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);
