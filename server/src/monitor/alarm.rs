//! Alarms with an identity, by which the monitor tells a new one from one that is still up.

use spar_api::{Alarm, AlarmKind, Role};

/// What an alarm is about. Its message cannot serve for this, since that holds figures which change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AlarmId {
    /// The only alarm of its kind.
    Kind(AlarmKind),
    Missing(Role),
    Starved(Role),
    FailingRequests,
    UnsavedSteps,
    MutualWait,
    IdleEvaluator,
}

impl AlarmId {
    fn kind(self) -> AlarmKind {
        match self {
            Self::Kind(kind) => kind,
            Self::Missing(_) => AlarmKind::RoleMissing,
            Self::Starved(_) => AlarmKind::RoleStarved,
            Self::FailingRequests | Self::UnsavedSteps | Self::MutualWait | Self::IdleEvaluator => {
                AlarmKind::NoProgress
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct RaisedAlarm {
    pub id: AlarmId,
    pub alarm: Alarm,
}

impl RaisedAlarm {
    /// For a kind of which at most one alarm is up.
    pub fn sole(alarm: Alarm) -> Self {
        Self { id: AlarmId::Kind(alarm.kind), alarm }
    }
}

pub(super) fn alarm(id: AlarmId, message: impl Into<String>, cause: &str, next_step: &str) -> RaisedAlarm {
    let alarm =
        Alarm { kind: id.kind(), message: message.into(), cause: cause.into(), next_step: next_step.into() };
    RaisedAlarm { id, alarm }
}
