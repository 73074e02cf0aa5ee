_base_ = "adamw-cosine.py"

optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=4e-3, weight_decay=0.1),
    paramwise_cfg=dict(custom_keys={"classify.weight": dict(muon=False)}),
)
