//! Settings of the process that the standard library has no call for.
#![allow(unsafe_code)]

/// While one lasts, the process gets no huge pages.
///
/// Each of many threads would get memory 2 MiB at a time, most of it never used. That doubles a
/// small run's memory, and in a virtual machine clearing it takes longer than the work.
pub struct SmallPages {
    were_huge: bool,
}

impl SmallPages {
    pub fn use_for_now() -> Self {
        Self { were_huge: allow_huge_pages(false) }
    }
}

impl Drop for SmallPages {
    fn drop(&mut self) {
        if self.were_huge {
            allow_huge_pages(true);
        }
    }
}

/// Says whether they were allowed before.
#[cfg(target_os = "linux")]
fn allow_huge_pages(is_allowed: bool) -> bool {
    // SAFETY: these requests take only integers, and change no memory that the program can see.
    let request =
        |what, value: usize| unsafe { libc::prctl(what, value, 0_usize, 0_usize, 0_usize) };
    let were_allowed = request(libc::PR_GET_THP_DISABLE, 0) == 0;
    if were_allowed != is_allowed {
        request(libc::PR_SET_THP_DISABLE, (!is_allowed).into());
    }
    were_allowed
}

#[cfg(not(target_os = "linux"))]
fn allow_huge_pages(_: bool) -> bool {
    false
}

/// A write past the system's file size limit then fails one table, as on a full disk, instead of
/// killing the run.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}
