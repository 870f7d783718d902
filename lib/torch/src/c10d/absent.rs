//! Takes the shim's place in a build without Gloo's headers. No value of its types can exist.

use std::{net::TcpListener, time::Duration};

use tch::Tensor;

use super::GroupError;

pub(super) enum Store {}

pub(super) enum Link {}

impl Store {
    pub fn open(_: (&str, u16), _: Option<TcpListener>, _: Duration) -> Result<Self, GroupError> {
        Err(GroupError(super::NO_GLOO.into()))
    }

    pub fn set(&mut self, _: &str, _: &str) -> Result<(), GroupError> {
        match *self {}
    }

    pub fn get(&mut self, _: &str) -> Result<Option<String>, GroupError> {
        match *self {}
    }

    pub fn connect(
        self,
        _: &str,
        _: (u16, u16),
        _: (&str, &str),
        _: Option<usize>,
    ) -> Result<Link, GroupError> {
        match self {}
    }
}

impl Link {
    pub fn shut_down(&mut self) -> Result<(), GroupError> {
        match *self {}
    }

    pub fn all_reduce(&mut self, _: &mut Tensor) -> Result<(), GroupError> {
        match *self {}
    }

    pub fn broadcast(&mut self, _: &mut Tensor) -> Result<(), GroupError> {
        match *self {}
    }

    pub fn scatter(&mut self, _: Option<&Tensor>, _: &mut Tensor) -> Result<(), GroupError> {
        match *self {}
    }
}
