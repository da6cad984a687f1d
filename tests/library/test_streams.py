import numpy as np
import pytest

from irtsim.streams import RStream, Streams


@pytest.mark.parametrize(
    ("seed", "uniforms", "normals"),
    [
        (1, [0.26550866, 0.37212390], [-0.62645381, 0.18364332]),
        (42, [0.91480604, 0.93707541], [1.37095845, -0.56469817]),
    ],
)
def test_r_stream_first_draws_match_r(seed, uniforms, normals):
    assert RStream(seed).uniform((2,)) == pytest.approx(uniforms, abs=5e-9)
    assert RStream(seed).normal((2,)) == pytest.approx(normals, abs=5e-9)


def test_r_stream_batched_rows_match_sequential_draws():
    def draw(stream, rows):
        return np.hstack([stream.normal((rows, 3)), stream.uniform((rows, 2))])

    sequential = RStream(5)
    expected = np.vstack([draw(sequential, 1) for _ in range(4)])
    np.testing.assert_array_equal(RStream(5).draw_by_row(4, draw), expected)


@pytest.mark.parametrize("kind", ["numpy", "r"])
def test_streams_different_purposes_give_different_draws(kind):
    streams = Streams(kind, 7)
    purposes = [streams.main, streams.preflight, streams.evaluation, streams.truth]
    assert len({stream.uniform((1,))[0] for stream in purposes}) == 4
