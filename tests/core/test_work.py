import threading

from threadpoolctl import threadpool_info, threadpool_limits

from nenomimo.core.work import Progress, _libraries, alone, meanwhile, serial_blas, with_serial_blas


def blas_threads():
    known = {each["filepath"] for each in _libraries().select(user_api="blas").info()}
    return {each["num_threads"] for each in threadpool_info() if each["filepath"] in known}


def test_blas_is_given_back_by_the_last_to_leave():
    first, second = serial_blas(), serial_blas()
    with threadpool_limits(2):
        before = blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_work_that_is_left_halfway_does_not_hold_blas():
    def steps():
        assert blas_threads() <= {1}
        yield Progress("halfway")

    with threadpool_limits(2):
        before, running = blas_threads(), with_serial_blas(steps())
        assert next(running).stage == "halfway"
        assert blas_threads() == before


def test_meanwhile_takes_another_thread_unless_it_has_one_core():
    assert meanwhile(threading.get_ident)() != threading.get_ident()
    with alone():
        assert meanwhile(threading.get_ident)() == threading.get_ident()
