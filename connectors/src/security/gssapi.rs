//! The few GSSAPI calls that a client needs. The library is loaded when it is first used, so a build needs none.

// Foreign calls. Every pointer that is passed is valid for the call, and each result is released once, here.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::{Keytab, NO_TICKET};
use crate::{Error, Result};

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const u8,
}

#[repr(C)]
struct Oid {
    length: u32,
    elements: *const u8,
}

#[repr(C)]
struct Store {
    count: u32,
    elements: *const [*const c_char; 2],
}

/// 1.2.840.113554.1.2.2, and under it the type of a principal's name.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
/// Mutual authentication, no replay, order, privacy and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const CONTINUE_NEEDED: u32 = 1;
const FOR_INITIATING: c_int = 1;

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    // SAFETY: MIT's library has no initialiser that sets conditions on its caller.
    unsafe { Library::new("libgssapi_krb5.so.2") }.map_err(|error| error.to_string())
});

/// Calls a function, whose first parameter is always the minor status. Gives the major status and the minor one.
macro_rules! gss {
    ($name:literal, $($argument:expr => $type:ty),*) => {
        library().and_then(|library| {
            let mut minor = 0;
            // SAFETY: the types are those of RFC 2744, and of MIT's gssapi_ext.h for `gss_acquire_cred_from`.
            let major = unsafe {
                let function = library.get::<unsafe extern "C" fn(*mut u32, $($type),*) -> u32>($name);
                function.map_err(|error| unavailable(&error))?(&mut minor, $($argument),*)
            };
            Ok((major, minor))
        })
    };
}

fn library() -> Result<&'static Library> {
    LIBRARY.as_ref().map_err(|cause| unavailable(cause))
}

fn unavailable(cause: &dyn std::fmt::Display) -> Error {
    Error::new(format!("the server wants a Kerberos ticket, and MIT's library cannot be loaded: {cause}"))
        .help("install libgssapi-krb5-2, or krb5-libs")
}

fn oid(bytes: &'static [u8]) -> Oid {
    Oid { length: bytes.len() as u32, elements: bytes.as_ptr() }
}

impl Buffer {
    const EMPTY: Self = Self { length: 0, value: null() };

    fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_ptr() }
    }

    /// For one that the library filled.
    fn take(mut self) -> Vec<u8> {
        if self.value.is_null() {
            return Vec::new();
        }
        // SAFETY: the library has put `length` bytes there.
        let bytes = unsafe { std::slice::from_raw_parts(self.value, self.length) }.to_vec();
        let _ = gss!("gss_release_buffer", &mut self => *mut Buffer);
        bytes
    }
}

/// Returns the major status, unless it is an error.
fn check((major, minor): (u32, u32)) -> Result<u32> {
    if major >> 16 == 0 {
        return Ok(major);
    }
    let (status, kind) = if minor == 0 { (major, 1) } else { (minor, 2) };
    let (mut text, mut more) = (Buffer::EMPTY, 0);
    gss!("gss_display_status", status => u32, kind => c_int, null() => *const Oid, &mut more => *mut u32, &mut text => *mut Buffer)?;
    let text = String::from_utf8_lossy(&text.take()).trim_end_matches('\0').to_owned();
    // The library may renumber a mechanism's minor codes, so only the text tells.
    let help = "name the host as its principal does, or set the principal in the service's site file";
    Err(Error { help: text.contains("not found in Kerberos database").then(|| help.to_owned()), ..Error::new(text) })
}

struct Name(Handle);

impl Name {
    fn new(principal: &str) -> Result<Self> {
        let (mut name, text, kind) = (Self(null_mut()), Buffer::of(principal.as_bytes()), oid(PRINCIPAL_NAME));
        check(gss!("gss_import_name", &text => *const Buffer, &kind => *const Oid, &mut name.0 => *mut Handle)?)?;
        Ok(name)
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        if !self.0.is_null() {
            let _ = gss!("gss_release_name", &mut self.0 => *mut Handle);
        }
    }
}

pub struct Context {
    handle: Handle,
    /// Null for the ticket cache's.
    credential: Handle,
    server: Name,
}

// SAFETY: the handles are not bound to a thread, and `&mut self` keeps two from using them at once.
unsafe impl Send for Context {}

impl Context {
    pub fn new(server: &str, keytab: Option<&Keytab>) -> Result<Self> {
        library()?;
        let mut context = Self { handle: null_mut(), credential: null_mut(), server: Name::new(server)? };
        let Some(Keytab { principal, path }) = keytab else { return Ok(context) };
        // The library gets a new ticket from the keytab whenever the one in this private cache runs low.
        let settings = [(c"client_keytab", format!("FILE:{path}")), (c"ccache", format!("MEMORY:sqarrow {principal}"))];
        let settings: Vec<(&CStr, CString)> =
            settings.into_iter().map(|(key, value)| (key, CString::new(value).unwrap_or_default())).collect();
        let pairs: Vec<_> = settings.iter().map(|(key, value)| [key.as_ptr(), value.as_ptr()]).collect();
        let (store, name) = (Store { count: pairs.len() as u32, elements: pairs.as_ptr() }, Name::new(principal)?);
        let status = gss!("gss_acquire_cred_from", name.0 => Handle, u32::MAX => u32, null_mut() => Handle, FOR_INITIATING => c_int,
            &store => *const Store, &mut context.credential => *mut Handle, null_mut() => Handle, null_mut() => Handle)?;
        check(status).map_err(|error| {
            error
                .during(format_args!("cannot get a Kerberos ticket for {principal} from {path}"))
                .help("`klist -k` lists the principals of a keytab")
        })?;
        Ok(context)
    }

    /// Returns the token to send, and whether the context is now established.
    pub fn step(&mut self, received: &[u8]) -> Result<(Vec<u8>, bool)> {
        let (input, mut output, mechanism) = (Buffer::of(received), Buffer::EMPTY, oid(KERBEROS));
        let status = gss!("gss_init_sec_context", self.credential => Handle, &mut self.handle => *mut Handle, self.server.0 => Handle,
            &mechanism => *const Oid, FLAGS => u32, 0 => u32, null_mut() => Handle, &input => *const Buffer, null_mut() => Handle,
            &mut output => *mut Buffer, null_mut() => Handle, null_mut() => Handle)?;
        let token = output.take();
        let major = check(status).map_err(|error| match error.help {
            Some(_) => error,
            None => error.during("there is no valid Kerberos ticket").help(NO_TICKET),
        })?;
        Ok((token, major & CONTINUE_NEEDED == 0))
    }

    pub fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>> {
        let (input, mut output) = (Buffer::of(message), Buffer::EMPTY);
        let status = gss!("gss_wrap", self.handle => Handle, encrypt.into() => c_int, 0 => u32, &input => *const Buffer,
            null_mut() => Handle, &mut output => *mut Buffer)?;
        check(status).map(|_| output.take())
    }

    /// Returns the message, and whether it was encrypted.
    pub fn unwrap(&mut self, message: &[u8]) -> Result<(Vec<u8>, bool)> {
        let (input, mut output, mut encrypted) = (Buffer::of(message), Buffer::EMPTY, 0);
        let status = gss!("gss_unwrap", self.handle => Handle, &input => *const Buffer, &mut output => *mut Buffer,
            &mut encrypted => *mut c_int, null_mut() => Handle)?;
        let message = output.take();
        match check(status)? {
            0 => Ok((message, encrypted != 0)),
            _ => Err(Error::protocol("a message that is repeated or out of order")),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            let _ = gss!("gss_delete_sec_context", &mut self.handle => *mut Handle, null_mut() => Handle);
        }
        if !self.credential.is_null() {
            let _ = gss!("gss_release_cred", &mut self.credential => *mut Handle);
        }
    }
}
