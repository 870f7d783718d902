use std::thread;

use spar_api::frames;
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{Backend, Fp32Backend};

use crate::rig::*;

#[test]
fn concurrent_workers_get_their_own_answers_from_the_model_that_they_name() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    let models =
        [1, 2].map(|step| (rig.publish(epoch, step as u32 - 1, step).unwrap().hash, rig.model(step)));
    thread::scope(|scope| {
        for (game, (hash, model)) in games(0..16).into_iter().zip(models.iter().cycle()) {
            let client = &rig.client;
            scope.spawn(move || {
                let mut batch = Batch::new(rules().geometry);
                let mut served = NetworkOutputs::default();
                let mut exact = NetworkOutputs::default();
                game.record.replay(&rules(), |position, _| position.encode(&mut batch)).unwrap();
                let reply = client
                    .exchange_frames(&format!("models/{hash}/evaluate"), frames::encode_positions(&batch));
                frames::decode_outputs(&batch, &reply.unwrap(), &mut served).unwrap();
                Fp32Backend::new(model).evaluate(&batch, &mut exact).unwrap();
                for (served, exact) in served.iter().zip(exact.iter()) {
                    let top = exact.logits[exact.first_choice()];
                    assert!((served.value - exact.value).abs() < 0.03);
                    assert!(served.logits.iter().zip(exact.logits).all(|(a, b)| (a - (b - top)).abs() < 0.1));
                }
            });
        }
    });
}
