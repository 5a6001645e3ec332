"""From whatever a user has to samples in a model's input format.

`loading` is the way in, and `pipeline` runs the five stages: `find` the files, `decode` them to arrays,
`label` the samples, `convert` them to the input format, and `split` them.
"""
