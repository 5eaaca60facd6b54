//! What a hook needs to record an event: the context, and the means to take a stack.

use std::ops::Deref;

use crate::context::Context;
use crate::stack::Stacks;

pub struct Session {
    pub context: Context,
    pub stacks: Stacks,
}

impl Deref for Session {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
