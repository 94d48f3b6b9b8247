import pytest
import timm
import torch
from safetensors.torch import load, save_file

from reelmill import UserError
from tests.comparing import relative_error
from tests.project import FRAMES
from tests.videos import drifting


def features(project, **settings):
    project.add("a.mp4", drifting(5, height=120, width=170))
    project.configure({"frames": FRAMES, "looks": {"op": "image_features", "input": "frames", **settings}}).run()
    return project.open()["looks"]["a"]


def by_timm(model, frame):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    # As a tensor, because PIL would round to bytes after each axis of a resize.
    picture = transform(torch.from_numpy(frame).permute(2, 0, 1) / 255)
    with torch.no_grad():
        return model.eval().forward_head(model.forward_features(picture[None]), pre_logits=True)[0]


@pytest.mark.parametrize("name", ["resnet10t", "test_vit"])
def test_a_local_checkpoint_matches_timms_own_pipeline(project, name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=7)
    torch.save({"state_dict": model.state_dict()}, project.folder / "tuned.pt")
    stream = features(project, model=name, weights="tuned.pt", stride=2)
    assert stream.start_seconds.tolist() == [0, 0.08, 0.16]
    assert relative_error(stream[1], by_timm(model, drifting(5, height=120, width=170)[2])) < 0.01


def test_a_hub_model_matches_and_is_known_by_its_commit(project, hub):
    stream = features(project, model="resnet18.a1_in1k")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    assert relative_error(stream[0], by_timm(model, drifting(1, height=120, width=170)[0])) < 0.01
    repository, commit = stream.recipe[-1]["weights"].split("@")
    assert (repository, len(commit)) == ("timm/resnet18.a1_in1k", 40)
    assert features(project, model="hf-hub:timm/resnet18.a1_in1k").columns == stream.columns


def test_wrong_names_and_checkpoints_are_refused(project):
    with pytest.raises(UserError, match='Did you mean "resnet18"'):
        features(project, model="resnet_18")
    torch.save(timm.create_model("test_vit").state_dict(), project.folder / "vit.pt")
    with pytest.raises(UserError, match="not a checkpoint of resnet10t"):
        features(project, model="resnet10t", weights="vit.pt")


def test_a_timm_folder_that_lacks_a_weight_is_refused(project):
    (project.folder / "own").mkdir()
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), project.folder / "own", safe_serialization=True)
    assert features(project, model="own").shape[0] == 5
    state = load((path := project.folder / "own/model.safetensors").read_bytes())
    del state["conv1.0.weight"]
    save_file(state, path)
    with pytest.raises(UserError, match=r"Missing key.*conv1\.0\.weight"):
        features(project, model="own")
