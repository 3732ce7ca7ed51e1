CREATE VIEW hit_list AS
SELECT treatment, score, q_value, wells, agreeing_wells, relative_cells, is_toxic, possible_position_effect, moved,
       effect_size, remark
FROM hits WHERE is_hit
