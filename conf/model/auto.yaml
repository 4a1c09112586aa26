_target_: seedcube.models.auto.model.Auto
budget: ${oc.select:budget,30}
most_bands: ${oc.select:bands,null}
extras: true  # may use pixel quantiles, shape, texture and crops; false gives a model of mean spectra alone
