//! A timer for each thread, which signals that thread. It needs no privileges, and is not bound to the scheduler's tick.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::time::Duration;

pub const CAN_INTERRUPT: bool = true;

pub type ThreadId = libc::pid_t;

pub struct Timer(libc::timer_t);

// SAFETY: a timer belongs to the process.
unsafe impl Send for Timer {}

pub fn this_thread() -> ThreadId {
    // SAFETY: it asks nothing of its caller.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

impl Timer {
    pub fn start(thread: ThreadId, period: Duration) -> Option<Timer> {
        static HANDLER: Once = Once::new();
        // SAFETY: all zeros is a valid value of each structure, and the handler does only what a handler may.
        unsafe {
            HANDLER.call_once(|| {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = on_signal as extern "C" fn(_, _, _) as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut());
            });
            let (mut event, mut id): (libc::sigevent, _) = (std::mem::zeroed(), std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = thread;
            let timer = (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) == 0).then(|| Timer(id))?;
            let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
            let schedule = libc::itimerspec { it_interval: period, it_value: period };
            libc::timer_settime(timer.0, 0, &schedule, std::ptr::null_mut());
            Some(timer)
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: `start` made it, and nothing else deletes it.
        unsafe { libc::timer_delete(self.0) };
    }
}

extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO`, this is the state of the interrupted thread.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    super::interrupted(cfg_select! {
        target_arch = "x86_64" => registers.gregs[libc::REG_RIP as usize] as usize,
        target_arch = "aarch64" => registers.pc as usize,
        target_arch = "riscv64" => registers.__gregs[0] as usize,
        target_arch = "s390x" => registers.psw.addr as usize,
    });
}
