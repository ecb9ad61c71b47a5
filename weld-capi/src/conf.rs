//! Configurations: string keys to string values.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr;

#[derive(Default)]
pub struct WeldConf(HashMap<CString, CString>);

impl WeldConf {
    pub fn get(&self, key: &CStr) -> Option<&CStr> {
        self.0.get(key).map(CString::as_c_str)
    }
}

#[unsafe(no_mangle)]
extern "C" fn weld_conf_new() -> Box<WeldConf> {
    Box::default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_conf_set(conf: &mut WeldConf, key: *const c_char, value: *const c_char) {
    // SAFETY: the host passes two strings.
    let [key, value] = [key, value].map(|text| unsafe { CStr::from_ptr(text) }.to_owned());
    conf.0.insert(key, value);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_conf_get(conf: &WeldConf, key: *const c_char) -> *const c_char {
    // SAFETY: the host passes a string.
    conf.get(unsafe { CStr::from_ptr(key) }).map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn weld_conf_free(_conf: Option<Box<WeldConf>>) {}
