# ModelNet10's classes, from a copy of ModelNet10 or as a slice of ModelNet40.
_base_ = "./dtnet_1xb16-150e_modelnet40.py"

classes = "bathtub bed chair desk dresser monitor night_stand sofa table toilet".split()
model = dict(decode_head=dict(num_classes=len(classes)))
train_dataloader = dict(dataset=dict(classes=classes))
val_dataloader = dict(dataset=dict(classes=classes))
test_dataloader = val_dataloader
