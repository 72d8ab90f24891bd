//! The little of MIT's GSS-API that SPNEGO needs.
//!
//! The library is loaded at first use, as `hdfs-native` loads it. The crates that wrap it link to it,
//! which would make every build and every machine without Kerberos need it too.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

const LIBRARY: &str = "libgssapi_krb5.so.2";
const SERVICE_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const SPNEGO: &[u8] = b"\x2b\x06\x01\x05\x05\x02";
const INITIATE: c_int = 1;
const INDEFINITE: u32 = u32::MAX;
/// The bits of a major status that mean failure.
const FAILURE: u32 = 0xffff_0000;

type Result<T> = std::result::Result<T, String>;
type Opaque = *mut c_void;

#[repr(C)]
struct Buffer(usize, *const u8);
#[repr(C)]
struct Oid(u32, *const u8);
#[repr(C)]
struct Setting(*const c_char, *const c_char);
#[repr(C)]
struct Settings(u32, *const Setting);

static LOADED: LazyLock<Result<Library>> = LazyLock::new(|| {
    // SAFETY: the system's Kerberos library has no initialiser that needs anything of its caller.
    unsafe { Library::new(LIBRARY) }
        .map_err(|error| format!("cannot load {LIBRARY}: {error}; install libgssapi-krb5-2"))
});

/// Calls a function whose first parameter is the minor status, and evaluates to both statuses.
/// Each use gives the other parameters the types that RFC 2744 and `gssapi_ext.h` declare.
macro_rules! call {
    ($name:literal($($argument:expr => $type:ty),*)) => {
        LOADED.as_ref().map_err(String::clone).and_then(|library| {
            let mut minor = 0;
            // SAFETY: the signature is the declared one. Every pointer is null where that is
            // allowed, or to a value that outlives the call, or a handle that the library made.
            let major = unsafe {
                let found = library.get::<unsafe extern "C" fn(*mut u32, $($type),*) -> u32>($name);
                found.map_err(|error| error.to_string())?(&mut minor, $($argument),*)
            };
            Ok((major, minor))
        })
    };
}

fn checked(statuses: Result<(u32, u32)>) -> Result<()> {
    let (major, minor) = statuses?;
    if major & FAILURE == 0 {
        return Ok(());
    }
    let (status, kind) = if minor == 0 { (major, 1) } else { (minor, 2) };
    let mut text = Buffer(0, null());
    call!("gss_display_status"(
        status => u32, kind => c_int, null() => *const Oid, &mut 0 => *mut u32,
        &mut text => *mut Buffer
    ))?;
    Err(String::from_utf8_lossy(&take(text)).into_owned())
}

/// Copies and frees a buffer that the library has filled.
fn take(mut buffer: Buffer) -> Vec<u8> {
    if buffer.1.is_null() {
        return Vec::new();
    }
    // SAFETY: the library has set the pointer to that many bytes, which last until their release.
    let bytes = unsafe { std::slice::from_raw_parts(buffer.1, buffer.0) }.to_vec();
    let _ = call!("gss_release_buffer"(&mut buffer => *mut Buffer));
    bytes
}

fn oid(bytes: &'static [u8]) -> Oid {
    Oid(bytes.len() as u32, bytes.as_ptr())
}

struct Name(Opaque);

impl Name {
    fn of(text: &str, kind: &'static [u8]) -> Result<Name> {
        let (mut name, text) = (Name(null_mut()), Buffer(text.len(), text.as_ptr()));
        checked(call!("gss_import_name"(
            &text => *const Buffer, &oid(kind) => *const Oid, &mut name.0 => *mut Opaque
        )))?;
        Ok(name)
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        let _ = call!("gss_release_name"(&mut self.0 => *mut Opaque));
    }
}

/// The right to speak for a principal.
pub struct Credential(Opaque);

impl Credential {
    /// With a `client_keytab` among the settings, the library logs in again whenever it has to.
    pub fn acquire(principal: Option<&str>, settings: &[(&CStr, &CStr)]) -> Result<Self> {
        let name = principal.map_or(Ok(Name(null_mut())), |text| Name::of(text, PRINCIPAL_NAME))?;
        let settings: Vec<_> =
            settings.iter().map(|(key, value)| Setting(key.as_ptr(), value.as_ptr())).collect();
        let store = Settings(settings.len() as u32, settings.as_ptr());
        let store = if settings.is_empty() { null() } else { &raw const store };
        let mut credential = Credential(null_mut());
        checked(call!("gss_acquire_cred_from"(
            name.0 => Opaque, INDEFINITE => u32, null_mut() => Opaque, INITIATE => c_int,
            store => *const Settings, &mut credential.0 => *mut Opaque, null_mut() => *mut Opaque,
            null_mut() => *mut u32
        )))?;
        Ok(credential)
    }

    pub fn principal(&self) -> Result<String> {
        let (mut name, mut text) = (Name(null_mut()), Buffer(0, null()));
        checked(call!("gss_inquire_cred"(
            self.0 => Opaque, &mut name.0 => *mut Opaque, null_mut() => *mut u32,
            null_mut() => *mut c_int, null_mut() => *mut Opaque
        )))?;
        checked(call!("gss_display_name"(
            name.0 => Opaque, &mut text => *mut Buffer, null_mut() => *mut Opaque
        )))?;
        Ok(String::from_utf8_lossy(&take(text)).into_owned())
    }

    /// The first SPNEGO token for a service such as `HTTP@host`, which is all that Kerberos needs.
    pub fn token_for(&self, service: &str) -> Result<Vec<u8>> {
        let target = Name::of(service, SERVICE_NAME)?;
        let (mut context, mut token) = (null_mut(), Buffer(0, null()));
        let begun = checked(call!("gss_init_sec_context"(
            self.0 => Opaque, &mut context => *mut Opaque, target.0 => Opaque,
            &oid(SPNEGO) => *const Oid, 0 => u32, INDEFINITE => u32, null_mut() => Opaque,
            null() => *const Buffer, null_mut() => *mut Opaque, &mut token => *mut Buffer,
            null_mut() => *mut u32, null_mut() => *mut u32
        )));
        let _ =
            call!("gss_delete_sec_context"(&mut context => *mut Opaque, null_mut() => *mut Buffer));
        let token = take(token);
        begun.map(|()| token)
    }
}

impl Drop for Credential {
    fn drop(&mut self) {
        let _ = call!("gss_release_cred"(&mut self.0 => *mut Opaque));
    }
}
