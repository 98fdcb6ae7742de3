//! The registers and local variables of called functions.
//!
//! Calls are inlined, and a kernel may make thousands. With no recursion, a thread is in at most one copy of a function
//! at a time, so all the copies share one frame. Each asks for the same things in the same order.

use std::collections::HashMap;

use crate::registers::Operand;

/// What the first copy of a function was given, and how much of that the present one has taken.
pub struct Reused<T> {
    items: Vec<T>,
    taken: usize,
}

impl<T> Default for Reused<T> {
    fn default() -> Self {
        Self { items: Vec::new(), taken: 0 }
    }
}

impl<T: Copy> Reused<T> {
    pub fn next_or(&mut self, make: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.taken == self.items.len() {
            self.items.push(make()?);
        }
        self.taken += 1;
        Some(self.items[self.taken - 1])
    }
}

#[derive(Default)]
pub struct Frame {
    pub registers: Reused<Operand>,
    /// Addresses in local memory.
    pub variables: Reused<usize>,
}

#[derive(Default)]
pub struct Frames {
    /// That of the function being decoded, or the kernel's.
    pub current: Frame,
    idle: HashMap<String, Frame>,
}

impl Frames {
    /// Starts a copy of `function`, and returns the caller's frame.
    pub fn enter(&mut self, function: &str) -> Frame {
        let mut frame = self.idle.remove(function).unwrap_or_default();
        (frame.registers.taken, frame.variables.taken) = (0, 0);
        std::mem::replace(&mut self.current, frame)
    }

    pub fn leave(&mut self, function: &str, callers: Frame) {
        self.idle.insert(function.into(), std::mem::replace(&mut self.current, callers));
    }
}
