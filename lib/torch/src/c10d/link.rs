//! The C++ shim, made safe.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_void},
    net::TcpListener,
    os::fd::IntoRawFd,
    ptr,
    time::Duration,
};

use tch::Tensor;

use super::GroupError;
use crate::ffi::{Failure, call};

unsafe extern "C" {
    fn spar_c10d_open(
        host: *const c_char,
        port: u16,
        listener: c_int,
        ms: i64,
        link: *mut *mut c_void,
    ) -> Failure;
    fn spar_c10d_set(link: *mut c_void, key: *const c_char, value: *const u8, length: usize) -> Failure;
    fn spar_c10d_get(link: *mut c_void, key: *const c_char, buffer: *mut u8, length: *mut usize) -> Failure;
    fn spar_c10d_connect(
        link: *mut c_void,
        prefix: *const c_char,
        rank: c_int,
        size: c_int,
        interface: *const c_char,
        address: *const c_char,
        nccl_device: c_int,
    ) -> Failure;
    fn spar_c10d_sum(link: *mut c_void, tensor: *mut c_void) -> Failure;
    fn spar_c10d_broadcast(link: *mut c_void, tensor: *mut c_void) -> Failure;
    fn spar_c10d_scatter(link: *mut c_void, rows: *const c_void, own: *mut c_void) -> Failure;
    fn spar_c10d_shut_down(link: *mut c_void) -> Failure;
    fn spar_c10d_close(link: *mut c_void);
}

fn text(text: &str) -> Result<CString, GroupError> {
    CString::new(text).map_err(|error| GroupError(error.to_string()))
}

/// A connection to the store at which ranks rendezvous.
pub(super) struct Store(*mut c_void);

// SAFETY: c10d's stores and process groups may be used from any one thread at a time.
unsafe impl Send for Store {}

impl Store {
    /// With a listener, this process hosts the store.
    pub fn open(
        (host, port): (&str, u16),
        listener: Option<TcpListener>,
        timeout: Duration,
    ) -> Result<Self, GroupError> {
        let host = text(host)?;
        let mut link = ptr::null_mut();
        let listener = listener.map_or(-1, IntoRawFd::into_raw_fd);
        call!(spar_c10d_open(host.as_ptr(), port, listener, timeout.as_millis() as i64, &raw mut link))?;
        Ok(Self(link))
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<(), GroupError> {
        let key = text(key)?;
        Ok(call!(spar_c10d_set(self.0, key.as_ptr(), value.as_ptr(), value.len()))?)
    }

    /// The first 256 bytes of a key's value, if it has one yet.
    pub fn get(&mut self, key: &str) -> Result<Option<String>, GroupError> {
        let key = text(key)?;
        let mut buffer = [0; 256];
        let mut length = buffer.len();
        call!(spar_c10d_get(self.0, key.as_ptr(), buffer.as_mut_ptr(), &raw mut length))?;
        Ok((length > 0).then(|| String::from_utf8_lossy(&buffer[..length]).into_owned()))
    }

    pub fn connect(
        self,
        prefix: &str,
        (rank, size): (u16, u16),
        (interface, address): (&str, &str),
        nccl_device: Option<usize>,
    ) -> Result<Link, GroupError> {
        let prefix = text(prefix)?;
        let interface = text(interface)?;
        let address = text(address)?;
        call!(spar_c10d_connect(
            self.0,
            prefix.as_ptr(),
            rank.into(),
            size.into(),
            interface.as_ptr(),
            address.as_ptr(),
            nccl_device.map_or(-1, |index| index as c_int)
        ))?;
        Ok(Link(self))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // SAFETY: the shim made this pointer, and it is not used again.
        unsafe { spar_c10d_close(self.0) }
    }
}

/// A store whose ranks are connected.
pub(super) struct Link(Store);

impl Link {
    pub fn shut_down(&mut self) -> Result<(), GroupError> {
        Ok(call!(spar_c10d_shut_down(self.0.0))?)
    }

    pub fn all_reduce(&mut self, tensor: &mut Tensor) -> Result<(), GroupError> {
        Ok(call!(spar_c10d_sum(self.0.0, tensor.as_mut_ptr().cast()))?)
    }

    pub fn broadcast(&mut self, tensor: &mut Tensor) -> Result<(), GroupError> {
        Ok(call!(spar_c10d_broadcast(self.0.0, tensor.as_mut_ptr().cast()))?)
    }

    pub fn scatter(&mut self, rows: Option<&Tensor>, own: &mut Tensor) -> Result<(), GroupError> {
        let rows = rows.map_or(ptr::null(), |rows| rows.as_ptr().cast());
        Ok(call!(spar_c10d_scatter(self.0.0, rows, own.as_mut_ptr().cast()))?)
    }
}
