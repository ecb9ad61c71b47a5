//! Contexts, and the values that keep them alive.

use std::sync::Arc;

use weld::{Canceller, Context, Evaluated, Object};

use crate::conf::WeldConf;
use crate::process;
use crate::settings::Configured;
use crate::split::HostValue;

/// One reference to a context.
#[derive(Clone)]
pub struct WeldContext(Arc<Shared>);

struct Shared {
    context: Context,
    canceller: Canceller,
}

// SAFETY: the ABI gives a context to one thread at a time. Others use only the canceller.
unsafe impl Sync for Shared {}

impl WeldContext {
    pub fn context(&self) -> &Context {
        &self.0.context
    }
}

pub struct WeldValue {
    pub data: *const u8,
    pub owner: Owner,
}

/// What keeps the data of a value alive.
pub enum Owner {
    Host,
    Context(WeldContext),
    Graph { _value: Evaluated<'static> },
}

impl WeldValue {
    pub fn evaluated(value: &Evaluated<'static>) -> Box<WeldValue> {
        let object = (value.ty() == Object::host_type()).then(|| Object::from(value.clone()));
        let host = object.as_ref().and_then(HostValue::of);
        let data = host.map_or(value.as_ptr(), |host| (&raw const host.pointer).cast());
        Box::new(WeldValue { data, owner: Owner::Graph { _value: value.clone() } })
    }
}

#[unsafe(no_mangle)]
extern "C" fn weld_context_new(conf: &WeldConf) -> Option<Box<WeldContext>> {
    process::weld_init();
    let configured = Configured::from(conf).inspect_err(|error| log::error!("{error}")).ok()?;
    let context = std::panic::catch_unwind(|| Context::with_settings(configured.context)).ok()?;
    Some(Box::new(WeldContext(Arc::new(Shared { canceller: context.canceller(), context }))))
}

#[unsafe(no_mangle)]
extern "C" fn weld_context_memory_usage(context: &WeldContext) -> i64 {
    context.context().memory_usage() as i64
}

/// Only writes to atomics, so a signal handler may call it.
#[unsafe(no_mangle)]
extern "C" fn weld_context_cancel(context: &WeldContext) {
    context.0.canceller.cancel();
}

#[unsafe(no_mangle)]
extern "C" fn weld_context_free(_context: Option<Box<WeldContext>>) {}

#[unsafe(no_mangle)]
extern "C" fn weld_value_new(data: *const u8) -> Box<WeldValue> {
    Box::new(WeldValue { data, owner: Owner::Host })
}

#[unsafe(no_mangle)]
extern "C" fn weld_value_data(value: &WeldValue) -> *const u8 {
    value.data
}

#[unsafe(no_mangle)]
extern "C" fn weld_value_context(value: &WeldValue) -> Option<Box<WeldContext>> {
    let Owner::Context(context) = &value.owner else { return None };
    Some(Box::new(context.clone()))
}

#[unsafe(no_mangle)]
extern "C" fn weld_value_run(_value: &WeldValue) -> i64 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn weld_value_free(_value: Option<Box<WeldValue>>) {}
