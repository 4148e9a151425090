import tracemalloc

import numpy as np

import cellgrad


def test_a_loop_keeps_no_copy_of_its_whole_input_for_each_step():
    def totals(rows):
        return cellgrad.scan(lambda total, row: (total + row, None), np.zeros(200), rows)[0]

    rows, trace = np.arange(200.0 * 200).reshape(200, 200), cellgrad.trace
    tracemalloc.start()
    try:
        traced = trace(totals, rows=rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.array_equal(traced.values["result"], rows.sum(axis=0))
    assert peak < len(rows) * rows.nbytes / 3
