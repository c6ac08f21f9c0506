import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread

from fact_data import Calibration, DataError, write_events
from fact_data.camera import NEIGHBOURS, X_MM, Y_MM
from fact_filter.chain import Chain
from fact_filter.display import camera, picking
from fact_filter.display.page import new_figure
from stream_sim import Simulator, Site


@pytest.fixture(scope="module")
def protons():
    simulator = Simulator(Site(), 2)
    events, chain = list(simulator.events("proton", 0, 40)), Chain(simulator.run.calibration)
    sizes = {event.number: np.nan_to_num(chain.features(event)[0]) for event in events}
    return simulator.run, events, chain, sizes


def test_the_outline_of_a_pixel_and_its_ring():
    selected = np.isin(np.arange(1440), [393, *NEIGHBOURS[393]])
    edges = camera.outline(selected)
    assert len(edges) == 18
    assert np.hypot(*(edges.mean(axis=1) - (X_MM[393], Y_MM[393])).T).min() > 12


def test_light_and_ellipse_are_drawn_where_the_shower_is():
    along, across = (X_MM + 90 + Y_MM - 40) / 2**0.5, (Y_MM - 40 - X_MM - 90) / 2**0.5
    charge = 100 * np.exp(-((along / 30) ** 2 + (across / 10) ** 2) / 2)
    figure = new_figure(4, 4)
    axes = figure.add_subplot()
    camera.draw_charge(axes, Chain(Calibration.flat()).describe(charge, np.full(1440, 50)))
    (ellipse,) = axes.patches
    assert (*ellipse.center, ellipse.angle, ellipse.width) == pytest.approx(
        (-90, 40, 45, 60), abs=3
    )

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    red = np.asarray(canvas.buffer_rgba())[::-1, :, 0]
    lit, mirrored = (axes.transData.transform(place).astype(int) for place in [(-86, 36), (86, 36)])
    assert red[lit[1], lit[0]] > 200 > 50 > red[mirrored[1], mirrored[0]]


def test_picking(protons):
    _, events, chain, sizes = protons
    with_image = [number for number, size in sizes.items() if size]
    first = picking.first_images(iter(events), 3, chain)
    assert [event.number for event in first] == with_image[:3]
    assert len(picking.first_images(iter(events), 64, chain)) == 40
    assert picking.numbered(iter(events), [events[7].number]) == [events[7]]
    with pytest.raises(DataError, match="number 9999"):
        picking.numbered(iter(events), [9999])


@pytest.mark.parametrize("count", [1, 5])
def test_show_draws_the_brightest(cli, protons, tmp_path, count):
    run, events, _, sizes = protons
    path, out = tmp_path / "$odd_{$ name.fits", tmp_path / "a.png"
    write_events(path, run, events)
    figures = cli.figures("show", path, "--brightest", "--count", count, "--out", out)
    assert figures["numbers"] == sorted(sizes, key=lambda number: -sizes[number])[:count]
    assert imread(out).std() > 0.1
    if count == 1:
        assert "--force" in cli.error("show", path, "--out", out)
