import torch
from torch.testing import assert_close

from dsp_plugins.training.sync_norm import with_cpu_sync_norms


def compare_with_one_process(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    x, weight = (5 + torch.randn(7, 3, 4)).requires_grad_(), torch.randn(7, 3, 4)
    plain = torch.nn.BatchNorm1d(3)
    synchronised = with_cpu_sync_norms(torch.nn.Sequential(torch.nn.BatchNorm1d(3)), True)
    mine = slice(0, 2) if rank else slice(2, 7)

    expected, out = plain(x), synchronised(x[mine])

    assert_close(out, expected[mine])
    (expected_gradient,) = torch.autograd.grad((expected * weight).sum(), x)
    (gradient,) = torch.autograd.grad((out * weight[mine]).sum(), x)
    assert_close(gradient[mine], expected_gradient[mine])
    assert_close(synchronised[0].state_dict(), plain.state_dict())
    torch.distributed.destroy_process_group()


def test_two_processes_normalise_as_one_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(compare_with_one_process, (tmp_path / "store",), nprocs=2)
