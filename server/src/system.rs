//! Keeps a process in hand while it runs code that we do not control: a driver, or a kernel under `#[unsafe]`.
//!
//! Such code may print on standard output, fault, or keep the C library from ever finishing its clean-up.

use std::ffi::c_int;
use std::fs::File;

use lens_ide::{FailureReport, Fault};

pub use self::platform::exit_on_faults;

/// What to tell the user after a crash.
pub const CAUSES: &str =
    "The usual causes are a bad index under `#[unsafe]`, a lack of memory, and a bug in the driver.";

/// The C library's descriptors. On Windows, redirecting one also redirects the process's standard handle.
const STDOUT: c_int = 1;
const STDERR: c_int = 2;

/// While `work` runs, it alone has standard output. What anything else prints there goes to standard error.
pub fn diverting_stdout<T>(work: impl FnOnce(File) -> Result<T, FailureReport>) -> Result<T, FailureReport> {
    let output = platform::duplicate_stdout().map_err(|error| Fault::Environment.because(error))?;
    // SAFETY: it only makes a new descriptor.
    let original = unsafe { libc::dup(STDOUT) };
    // SAFETY: standard output stays open, and the null stream stands for all of C's.
    let point_at = |target: c_int| unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::dup2(target, STDOUT);
    };
    point_at(STDERR);
    let outcome = work(output);
    point_at(original);
    // SAFETY: nothing else knows this descriptor.
    unsafe { libc::close(original) };
    outcome
}

/// Skips the clean-up of drivers, which waits for any kernel that is still running.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it asks nothing of its caller.
    unsafe { libc::_exit(status) }
}

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsFd;

    use lens_ide::Fault;

    const FAULTS: [(c_int, &str); 5] = [
        (libc::SIGSEGV, "SIGSEGV"),
        (libc::SIGBUS, "SIGBUS"),
        (libc::SIGILL, "SIGILL"),
        (libc::SIGFPE, "SIGFPE"),
        (libc::SIGABRT, "SIGABRT"),
    ];

    pub fn duplicate_stdout() -> io::Result<File> {
        io::stdout().as_fd().try_clone_to_owned().map(File::from)
    }

    /// From now on a fault ends the process with a message and our own exit status, and not with a signal.
    pub fn exit_on_faults() {
        for (signal, _) in FAULTS {
            // SAFETY: all zeros is a valid action, and the handler makes only calls that are safe in one.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = on_fault as extern "C" fn(c_int) as usize;
                action.sa_flags = libc::SA_ONSTACK;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }

    extern "C" fn on_fault(signal: c_int) {
        // Every thread of a kernel may fault, and one message is enough.
        static FIRST: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(true);
        while !FIRST.swap(false, std::sync::atomic::Ordering::Relaxed) {
            std::hint::spin_loop();
        }
        let name = FAULTS.iter().find(|(fault, _)| *fault == signal).map_or("", |(_, name)| name);
        for piece in ["error: futhark-lens crashed (", name, ")\n", super::CAUSES, "\n"] {
            // SAFETY: the bytes are those of the string.
            unsafe { libc::write(libc::STDERR_FILENO, piece.as_ptr().cast(), piece.len()) };
        }
        super::exit_at_once(Fault::Compiler as i32)
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::File;
    use std::io;
    use std::os::windows::io::AsHandle;

    /// A handle, since a descriptor of the C library would turn each LF of a binary reply into CRLF.
    pub fn duplicate_stdout() -> io::Result<File> {
        io::stdout().as_handle().try_clone_to_owned().map(File::from)
    }

    /// A fault is an exception here and no signal, and ends the process with the exception's code.
    pub fn exit_on_faults() {}
}
