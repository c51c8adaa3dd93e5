import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import Mismatch
from harness.progress import SILENT
from harness.records.anchors import Round
from harness.registration import chains, drand, web
from tests import shared
from tests.services import CHAIN, Clock, relay, serve, signed


def real_rounds(name):
    return shared.load("drand_rounds.json")["chains"][name]["rounds"]


def as_round(served):
    return Round(**{key: served[key] for key in Round.model_fields if key in served})


@pytest.mark.parametrize("name", chains.PINNED)
def test_real_rounds_arrive_through_a_relay_and_keep_their_timetable(name):
    chain, rounds = chains.PINNED[name], real_rounds(name)
    served = {f"/{chain.hash}/public/{r['beacon']['round']}": r["beacon"] for r in rounds}
    assert chain.hash == shared.load("drand_rounds.json")["chains"][name]["info"]["hash"]
    with serve(lambda request: (200, served[request.path])) as url:
        for real in rounds:
            number = real["beacon"]["round"]
            assert (
                chains.randomness(drand.wait_for(chain, number, [url], Clock(), SILENT)).hex()
                == real["beacon"]["randomness"]
            )
            assert chains.time_of(chain, number) == real["time"]
            assert [chains.first_round_from(chain, real["time"] + late) for late in (0, 1)] == [number, number + 1]


@pytest.mark.parametrize("name", chains.PINNED)
def test_a_real_signature_fits_no_other_round(name):
    beacon = as_round(real_rounds(name)[-1]["beacon"])
    with pytest.raises(Mismatch, match="does not verify"):
        chains.verify(chains.PINNED[name], beacon.model_copy(update={"round": 7}), 7)
    with pytest.raises(Mismatch, match="expected round 7"):
        chains.verify(chains.PINNED[name], beacon, 7)


@pytest.mark.parametrize("signature", ["c0" + "00" * 47, "c0" + "11" * 47, "80" + "00" * 46 + "04", "zz", ""])
def test_degenerate_points_verify_nothing(signature):
    for chain in (CHAIN, CHAIN.model_copy(update={"public_key": "c0" + "00" * 95})):
        with pytest.raises(Mismatch, match="does not verify"):
            chains.verify(chain, Round(round=5, signature=signature), 5)


@given(st.integers(1_700_000_000, 2**32))
def test_the_first_round_from_a_time_is_the_first(time):
    number = chains.first_round_from(CHAIN, time)
    assert chains.time_of(CHAIN, number - 1) < time <= chains.time_of(CHAIN, number)


def test_bad_relays_are_passed_over():
    forged = signed(6) | {"round": 5}
    replies = [
        (500, {}),
        (200, b"<html>"),
        (200, [1]),
        (200, signed(6)),
        (200, forged),
        (200, signed(5) | {"randomness": "00"}),
    ]
    with serve(lambda _: replies.pop(0)) as url:
        assert drand.wait_for(CHAIN, 5, [url] * 6, Clock(), SILENT) == as_round(signed(5))
    assert not replies


def test_it_waits_for_a_future_round_and_for_a_late_one():
    clock, asked = Clock(), []
    number = chains.first_round_from(CHAIN, clock.now() + 700)
    due = chains.time_of(CHAIN, number)

    def halted(request):
        asked.append(clock.now())
        return relay(clock)(request) if clock.now() > due + 100 else (404, {})

    with serve(halted) as url:
        assert drand.wait_for(CHAIN, number, [url], clock, SILENT).round == number
    assert due <= asked[0] < due + 5


def test_when_no_relay_answers_the_message_says_how_to_go_on():
    with serve(lambda _: (200, signed(1))) as closed:
        pass
    with serve(lambda _: (503, {})) as url, pytest.raises(web.Unreachable) as error:
        drand.wait_for(CHAIN, 5, [closed, url], Clock(), SILENT)
    assert all(part in str(error.value) for part in (closed, "HTTP 503", "register again"))
